package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

type object = map[string]any

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// send writes a server-sent event, named after its type if it has one.
func send(w io.Writer, event object) {
	if name, ok := event["type"]; ok {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", encode(event))
}

// chatCompletions is OpenAI's older API, which pi, opencode and kimi use.
func chatCompletions(w io.Writer, a answer) {
	delta, finish := object{"role": "assistant", "content": a.Say}, "stop"
	if a.Tool != "" {
		call := object{"index": 0, "id": a.id, "type": "function", "function": object{"name": a.Tool, "arguments": encode(a.Input)}}
		delta, finish = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	chunk := func(choice object) object {
		return object{"id": a.id, "object": "chat.completion.chunk", "model": "scripted", "choices": []object{choice}}
	}
	send(w, chunk(object{"index": 0, "delta": delta}))
	last := chunk(object{"index": 0, "delta": object{}, "finish_reason": finish})
	last["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	send(w, last)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// responses is OpenAI's newer API, which codex uses.
func responses(w io.Writer, a answer) {
	item := object{"type": "message", "id": "msg_" + a.id, "role": "assistant", "content": []object{{"type": "output_text", "text": a.Say}}}
	if a.Tool != "" {
		item = object{"type": "function_call", "id": "fc_" + a.id, "call_id": a.id, "name": a.Tool, "arguments": encode(a.Input)}
	}
	usage := object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	send(w, object{"type": "response.created", "response": object{"id": "resp_" + a.id}})
	send(w, object{"type": "response.output_item.done", "output_index": 0, "item": item})
	send(w, object{"type": "response.completed", "response": object{"id": "resp_" + a.id, "usage": usage}})
}

// messages is Anthropic's API.
func messages(w io.Writer, a answer) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": a.Say}, "end_turn"
	if a.Tool != "" {
		block = object{"type": "tool_use", "id": a.id, "name": a.Tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(a.Input)}, "tool_use"
	}
	send(w, object{"type": "message_start", "message": object{
		"id": "msg_" + a.id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []object{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}})
	send(w, object{"type": "content_block_start", "index": 0, "content_block": block})
	send(w, object{"type": "content_block_delta", "index": 0, "delta": delta})
	send(w, object{"type": "content_block_stop", "index": 0})
	send(w, object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	send(w, object{"type": "message_stop"})
}

// generateContent is Google's API.
func generateContent(w io.Writer, a answer) {
	part := object{"text": a.Say}
	if a.Tool != "" {
		part = object{"functionCall": object{"name": a.Tool, "args": a.Input}}
	}
	send(w, object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	})
}

// write sends an error in a shape that all four APIs' clients read. Its wording
// gives nothing away, so that a test sees what a CLI makes of the status.
func (r *Refusal) write(w http.ResponseWriter) {
	kind := map[int]string{http.StatusUnauthorized: "authentication_error", http.StatusTooManyRequests: "rate_limit_error"}[r.Status]
	detail := object{"type": cmp.Or(kind, "api_error"), "code": r.Status, "message": cmp.Or(r.Message, "refused by the script")}
	header := w.Header()
	if r.RetryAfter > 0 {
		header.Set("Retry-After", fmt.Sprint(int(r.RetryAfter.Seconds())))
	}
	if !r.Resets.IsZero() {
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(r.Resets.Unix()))
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		detail = object{"type": "usage_limit_reached", "plan_type": "plus", "resets_at": r.Resets.Unix()}
	}
	header.Set("Content-Type", "application/json")
	w.WriteHeader(r.Status)
	fmt.Fprint(w, encode(object{"type": "error", "error": detail}))
}
