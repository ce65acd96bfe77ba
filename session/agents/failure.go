package agents

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	statusInText = pattern(`(?i)(?:^|\bstatus(?: code)?:? |\berror:? \(?|"code": ?)([45]\d\d)\b`)
	limitWording = pattern(`(?i)usage[ _]limit|rate[ _-]?limit|hit your [\w -]*limit|(?:hour|weekly|daily|session) limit reached|` +
		`too many requests|quota|resource[ _](?:has been )?exhausted|exhausted your`)
	// An empty account does not fill up by waiting: its owner has to act, as for a bad key.
	unpaidWording = pattern(`(?i)credit balance is too low|insufficient[ _](?:quota|balance|credits|funds)|payment required`)
	loginWording  = pattern(`(?i)unauthori[sz]ed|unauthenticated|authenticat|auth[ _]error|not logged in|/login|(?:log|sign) in again|` +
		`(?:invalid|incorrect|no|missing) (?:x-)?(?:api[ _-]?)?key|api[ _]key (?:is )?(?:not valid|invalid|missing|expired)|token (?:has )?(?:expired|been revoked)`)
)

// classify sorts an error that is known to be the CLI's own. status is its HTTP
// status, or 0 if the CLI gave none apart from the message.
func classify(status int, message string, now time.Time) Failure {
	message = message[:min(len(message), 4096)]
	if match := statusInText().FindStringSubmatch(message); status == 0 && match != nil {
		status, _ = strconv.Atoi(match[1])
	}
	failure := Failure{Message: oneLine(message)}
	if failure.Message == "" {
		failure.Message = strings.TrimSpace("the request failed " + http.StatusText(status))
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
