package units

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"howett.net/plist"
)

const (
	// LaunchdTick is how often launchd starts a job that has no interval of its
	// own, to make up for a trigger that it dropped.
	LaunchdTick = 15 * time.Minute
	// LaunchdThrottle is the least time between two starts of one launchd job.
	LaunchdThrottle = 10 * time.Second
	// LaunchdExitTimeout is the time that a runner has between SIGTERM and SIGKILL.
	LaunchdExitTimeout = 20 * time.Second
)

// Plist is a launchd job. The fields are keys of launchd.plist(5).
type Plist struct {
	Label                  string
	ProgramArguments       []string
	EnvironmentVariables   map[string]string `plist:",omitempty"`
	LimitLoadToSessionType []string          `plist:",omitempty"`
	ProcessType            string            `plist:",omitempty"`
	ExitTimeOut            int               `plist:",omitempty"`

	RunAtLoad             bool            `plist:",omitempty"`
	KeepAlive             map[string]bool `plist:",omitempty"`
	StartInterval         int             `plist:",omitempty"`
	QueueDirectories      []string        `plist:",omitempty"`
	WatchPaths            []string        `plist:",omitempty"`
	StartCalendarInterval []CalendarEntry `plist:",omitempty"`

	Sockets            map[string]map[string]string `plist:",omitempty"`
	InetdCompatibility map[string]bool              `plist:"inetdCompatibility,omitempty"`
	StandardOutPath    string                       `plist:",omitempty"`
	StandardErrorPath  string                       `plist:",omitempty"`
}

// CalendarEntry is a map because an absent field is a wildcard and zero is not.
type CalendarEntry map[string]int

// Runner makes p the launchd job in which job runs. A file in the directory
// bell starts it.
func (p Plist) Runner(job Job, bell string) (Plist, error) {
	p.QueueDirectories = []string{bell}
	p.ProcessType = "Interactive" // any other type has its CPU, I/O and timers held back
	p.ExitTimeOut = int(LaunchdExitTimeout.Seconds())
	if job.Every > 0 {
		p.StartInterval = int(max(job.Every, LaunchdThrottle).Seconds())
	}
	if job.Listen != "" {
		p.RunAtLoad = job.AtBoot
		return p.Listening(job.Listen)
	}
	if job.Every == 0 {
		p.StartInterval = int(LaunchdTick.Seconds())
	}
	return p.UntilSuccess(), nil
}

// UntilSuccess makes launchd start p when it is loaded, and again after a failure.
func (p Plist) UntilSuccess() Plist {
	p.RunAtLoad = true
	p.KeepAlive = map[string]bool{"SuccessfulExit": false}
	return p
}

// Listening makes a connection to address start p, with the listening socket as
// its standard input. launchd's other way to hand a socket over needs cgo.
func (p Plist) Listening(address string) (Plist, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return p, fmt.Errorf("cannot listen on %q: give an IP address and a port, such as 127.0.0.1:8765", address)
	}
	family := "IPv6"
	if at.Addr().Is4() {
		family = "IPv4"
	}
	p.Sockets = map[string]map[string]string{"Listener": {
		"SockType":        "stream",
		"SockFamily":      family,
		"SockNodeName":    at.Addr().String(),
		"SockServiceName": strconv.Itoa(int(at.Port())),
	}}
	p.InetdCompatibility = map[string]bool{"Wait": true}
	// Without these, both streams would be the socket too.
	p.StandardOutPath, p.StandardErrorPath = "/dev/null", "/dev/null"
	return p, nil
}

// On makes launchd start p on the date and minute of t, read in t's zone.
func (p Plist) On(t time.Time) Plist {
	p.StartCalendarInterval = []CalendarEntry{{"Month": int(t.Month()), "Day": t.Day(), "Hour": t.Hour(), "Minute": t.Minute()}}
	return p
}

// At makes launchd start p in the minute of t whichever zone it believes in,
// and at other times too. A calendar entry has no zone, launchd can keep an old
// one until a reboot, and a date in a DST change may not fire. But all zones lie
// whole quarters of an hour apart, so one of four bare minutes is always right.
func (p Plist) At(t time.Time) Plist {
	p = p.On(t)
	for minute := t.Minute() % 15; minute < 60; minute += 15 {
		p.StartCalendarInterval = append(p.StartCalendarInterval, CalendarEntry{"Minute": minute})
	}
	return p
}

// Headless lets p load where nobody is logged in graphically.
func (p Plist) Headless() Plist {
	p.LimitLoadToSessionType = []string{"Aqua", "Background"}
	return p
}

// Encode renders p as XML. Equal values give equal bytes.
func (p Plist) Encode() ([]byte, error) {
	texts := [][]string{p.ProgramArguments, p.QueueDirectories, p.WatchPaths}
	for _, value := range p.EnvironmentVariables {
		texts = append(texts, []string{value})
	}
	for _, list := range texts {
		for _, text := range list {
			// XML cannot hold these, and the encoder would quietly name another path.
			if !utf8.ValidString(text) || strings.ContainsFunc(text, outsideXML) {
				return nil, fmt.Errorf("launchd cannot be given %q: rename it without control characters", text)
			}
		}
	}
	return plist.MarshalIndent(p, plist.XMLFormat, "\t")
}

func outsideXML(r rune) bool {
	return r != '\t' && unicode.IsControl(r) || r == '\uFFFE' || r == '\uFFFF'
}
