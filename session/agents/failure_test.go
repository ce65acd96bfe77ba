package agents

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestClassify(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// A Saturday. Berlin's clocks go forward that night.
	now := time.Date(2027, 3, 27, 18, 0, 30, 0, berlin)
	for _, c := range []struct {
		status  int
		message string
		kind    FailureKind
		reset   string
	}{
		{0, "You’ve hit your usage limit. Upgrade or try again at 6:41 PM.", UsageLimit, "03-27 18:41"},
		{0, "You’ve hit your usage limit. Try again at 6:00 PM.", UsageLimit, "03-27 18:00"},
		{0, "You’ve hit your usage limit. Try again at 12:05 AM.", UsageLimit, "03-28 00:05"},
		{0, "You’ve hit your usage limit. Try again at Apr 2nd, 2027 2:15 AM.", UsageLimit, "04-02 02:15"},
		{0, "You’ve hit your usage limit. Try again at Apr 2nd, 2037 2:15 AM.", UsageLimit, ""},
		{0, "5-hour limit reached ∙ resets 5am", UsageLimit, "03-28 05:00"},
		{0, "You've hit your weekly limit · resets Apr 1, 7pm (America/Chicago)", UsageLimit, "04-02 02:00"},
		{0, "You've hit your weekly limit · resets Apr 4 at 11pm (America/Bogota)", UsageLimit, "04-05 06:00"},
		{0, "You've hit your weekly limit · resets Mon 12pm", UsageLimit, "03-29 12:00"},
		{0, "You've hit your session limit", UsageLimit, ""},
		{0, "You have hit your ChatGPT usage limit (plus plan). Try again in ~95 min.", UsageLimit, "03-27 19:35"},
		{0, "Go usage limit reached. It will reset in 2 days 3 hours. To continue", UsageLimit, "03-29 22:00"},
		{0, "Go usage limit reached. It will reset in less than a minute.", UsageLimit, "03-27 18:01"},
		{0, "Go usage limit reached. It will reset in 99999999999999 days.", UsageLimit, ""},
		{0, "You have exhausted your daily quota on this model. Your quota will reset after 2h10m5s.", UsageLimit, "03-27 20:10"},
		{429, "Please retry in 250ms", UsageLimit, "03-27 18:00"},
		{403, "You've reached your usage limit for this billing cycle", UsageLimit, ""},
		{403, "forbidden", LoginRefused, ""},
		{400, "Credit balance is too low", LoginRefused, ""},
		{0, `429: {"code":"insufficient_quota","message":"You exceeded your current quota"}`, LoginRefused, ""},
		{0, "Not logged in · Please run /login", LoginRefused, ""},
		{400, "API key not valid. Please pass a valid API key.", LoginRefused, ""},
		{529, "Overloaded", OtherError, ""},
		{0, "unexpected status 503: the rate limiter is down", OtherError, ""},
		{0, "prompt is too long: 429 tokens over", OtherError, ""},
		{0, "connect ECONNREFUSED 127.0.0.1:401", OtherError, ""},
		{0, "write failed: disk quota exceeded", OtherError, ""},
	} {
		got, reset := classify(c.status, c.message, now), ""
		if !got.Reset.IsZero() {
			reset = got.Reset.In(berlin).Format("01-02 15:04")
		}
		if got.Kind != c.kind || reset != c.reset {
			t.Errorf("%q: got kind %d, reset %q; want %d, %q", c.message, got.Kind, reset, c.kind, c.reset)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Time{
		"90":                            recorded.Add(90 * time.Second),
		"Sat, 02 Jan 2027 17:42:00 GMT": recorded.Add(time.Hour),
		"":                              {},
		"999999999":                     {},
	} {
		if got := retryAfter(header, recorded); !got.Equal(want) {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

func TestRemedy(t *testing.T) {
	for _, c := range []struct{ denied, allow, want []string }{
		{[]string{"gh pr list | jq .", "cd x && CI=1 npm test"}, []string{"git"}, []string{`allow = ["git", "gh", "jq", "npm"]`}},
		{[]string{"python3 -c 'cut short …"}, nil, []string{`allow = ["python3"]`}},
		{[]string{"[WebFetch] https://example.com", deniedGitWrite}, nil, []string{`allow = ["git"]`, "network = true"}},
		{[]string{"[ -f x ] && make"}, nil, []string{`allow = ["make"]`}},
		{[]string{"[Write] /etc/x", outside("touch /etc/x"), `cryo-agent send "$5"`, "git push"}, []string{"git"}, nil},
	} {
		if got := Remedy(c.denied, c.allow); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.denied, got, c.want)
		}
	}
}
