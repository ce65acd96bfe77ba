package model

import "fmt"

// Setup points a CLI at a Server, with a dummy key.
type Setup struct {
	// Files go under the home directory.
	Files map[string]string
	Env   []string
}

// SetupFor returns the settings for a CLI, given the server's URL. Where a CLI
// takes prices, an answer costs $0.0006.
func SetupFor(cli, url string) Setup {
	switch cli {
	case "pi":
		cost := object{"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
		return Setup{Env: []string{"PI_OFFLINE=1"}, Files: map[string]string{
			".pi/agent/settings.json": encode(object{"defaultProvider": "script", "defaultModel": "scripted", "retry": object{"baseDelayMs": 50}}),
			".pi/agent/models.json": encode(object{"providers": object{"script": object{
				"baseUrl": url + "/v1", "api": "openai-completions", "apiKey": "dummy", "models": []object{{"id": "scripted", "cost": cost}},
			}}}),
		}}
	case "claude":
		return Setup{Env: []string{
			"ANTHROPIC_BASE_URL=" + url, "CLAUDE_CODE_OAUTH_TOKEN=dummy-token", "ANTHROPIC_MODEL=claude-sonnet-4-5",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0",
		}}
	case "codex":
		// Tests live under /tmp, which the sandbox would otherwise leave writable.
		return Setup{Env: []string{"SCRIPT_API_KEY=dummy-key"}, Files: map[string]string{".codex/config.toml": fmt.Sprintf(`model = "scripted"
model_provider = "script"
analytics.enabled = false
features.plugins = false
sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }

[model_providers.script]
name = "script"
base_url = "%s/v1"
env_key = "SCRIPT_API_KEY"
wire_api = "responses"
stream_max_retries = 1
`, url)}}
	case "opencode":
		return Setup{Env: []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_CONFIG_CONTENT=" + encode(object{
			"model": "script/scripted",
			"provider": object{"script": object{
				"npm": "@ai-sdk/openai-compatible", "options": object{"baseURL": url + "/v1", "apiKey": "dummy"},
				"models": object{"scripted": object{"cost": object{"input": 3, "output": 15}}},
			}},
		})}}
	case "kimi":
		return Setup{Files: map[string]string{".kimi-code/config.toml": fmt.Sprintf(`default_model = "scripted"
providers.script = { type = "openai", base_url = "%s/v1", api_key = "dummy" }
models.scripted = { provider = "script", model = "scripted", max_context_size = 200000 }
`, url)}}
	case "gemini":
		return Setup{Env: []string{"GEMINI_API_KEY=dummy-key", "GOOGLE_GEMINI_BASE_URL=" + url}, Files: map[string]string{
			".gemini/settings.json": encode(object{
				"security": object{"auth": object{"selectedType": "gemini-api-key"}}, "model": object{"name": "gemini-2.5-flash"},
				"general": object{"maxAttempts": 2}, "privacy": object{"usageStatisticsEnabled": false},
			}),
		}}
	}
	panic("no settings for the CLI " + cli)
}
