package agents

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// maxMessage is how much of an error is read.
const maxMessage = 4096

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	statusInText = pattern(`(?i)(?:^|\bstatus(?: code)?:? |\berror:? \(?|"code": ?)([45]\d\d)\b`)
	limitWording = pattern(`(?i)usage[ _]limit|rate[ _-]?limit|hit your [\w -]*limit|(?:hour|weekly|daily|session) limit reached|` +
		`too many requests|(?:daily|your(?: current)?) quota|quota (?:exceeded for|exhausted|increase)|resource[ _](?:has been )?exhausted|exhausted your`)
	// An empty account does not fill up by waiting: its owner has to act, as for a bad key.
	unpaidWording = pattern(`(?i)credit balance is too low|insufficient[ _](?:quota|balance|credits|funds)|payment required`)
	loginWording  = pattern(`(?i)unauthori[sz]ed|unauthenticated|authenticat|auth[ _]error|not logged in|/login|(?:log|sign) in again|` +
		`(?:invalid|incorrect|no|missing) (?:x-)?(?:api[ _-]?)?key|api[ _]key (?:is )?(?:not valid|invalid|missing|expired)|token (?:has )?(?:expired|been revoked)`)
)

var jsonMessage = pattern(`\{.*"message": ?("(?:[^"\\]|\\.)+").*\}`)

// withoutJSON replaces a provider's error object by the message inside it.
func withoutJSON(message string) string {
	at := jsonMessage().FindStringSubmatchIndex(message)
	var inner string
	if at == nil || json.Unmarshal([]byte(message[at[2]:at[3]]), &inner) != nil {
		return message
	}
	return message[:at[0]] + inner + message[at[1]:]
}

// classify sorts an error that is known to be the CLI's own. status is its HTTP
// status, or 0 if the CLI gave none apart from the message.
func classify(status int, message string, now time.Time) Failure {
	message = message[:min(len(message), maxMessage)]
	if match := statusInText().FindStringSubmatch(message); status == 0 && match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	failure := Failure{Message: oneLine(withoutJSON(message))}
	if failure.Message == "" {
		failure.Message = cmp.Or(http.StatusText(status), "an error with no message")
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, unpaidWording().MatchString(message):
		failure.Kind = LoginRefused
	case status >= http.StatusInternalServerError:
		// The provider's trouble, whatever its words.
	case status == http.StatusTooManyRequests, limitWording().MatchString(message):
		failure.Kind, failure.Reset = UsageLimit, resetIn(message, now)
	case status == http.StatusForbidden, loginWording().MatchString(message):
		failure.Kind = LoginRefused
	}
	return failure
}
