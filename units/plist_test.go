package units_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/units"
)

// viaPlistlib reads a plist with a parser that shares nothing with our encoder.
func viaPlistlib(t *testing.T, p units.Plist) (keys map[string]any) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("python3 is not installed")
	}
	data, err := p.Encode()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("python3", "-c", "import json, plistlib, sys; json.dump(plistlib.loads(sys.stdin.buffer.read(), fmt=plistlib.FMT_XML), sys.stdout)")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(data), os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &keys)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, data)
	}
	return keys
}

func TestPlistlibReadsEveryKind(t *testing.T) {
	base := units.Plist{
		Label:                "cryo-a",
		ProgramArguments:     []string{"/opt/a b/cryo", "<é> & \"$x\" ]]>\t%", ""},
		EnvironmentVariables: map[string]string{"HOME": "/Users/o'n"},
	}
	const common = `"Label": "cryo-a", "ProgramArguments": ["/opt/a b/cryo", "<é> & \"$x\" ]]>\t%", ""], "EnvironmentVariables": {"HOME": "/Users/o'n"}`
	const (
		runner    = `"QueueDirectories": ["/bell"], "ProcessType": "Interactive", "ExitTimeOut": 20, `
		restarted = `"RunAtLoad": true, "KeepAlive": {"SuccessfulExit": false}`
		inetd     = `"inetdCompatibility": {"Wait": true}, "StandardOutPath": "/dev/null", "StandardErrorPath": "/dev/null", `
	)
	runnerOf := func(job units.Job) units.Plist {
		p, err := base.Runner(job, "/bell")
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	watcher := base
	watcher.WatchPaths = []string{"/a&b", "/ü"}

	for name, c := range map[string]struct {
		plist units.Plist
		want  string
	}{
		"chamber":        {runnerOf(units.Job{AtBoot: true}), runner + restarted + `, "StartInterval": 900`},
		"interval":       {runnerOf(units.Job{Every: time.Hour}), runner + restarted + `, "StartInterval": 3600`},
		"short interval": {runnerOf(units.Job{Every: 500 * time.Millisecond}), runner + restarted + `, "StartInterval": 10`},
		"listening": {runnerOf(units.Job{Listen: "127.0.0.1:8765"}), runner + inetd +
			`"Sockets": {"Listener": {"SockType": "stream", "SockFamily": "IPv4", "SockNodeName": "127.0.0.1", "SockServiceName": "8765"}}`},
		"listening on IPv6": {runnerOf(units.Job{Listen: "[::1]:80"}), runner + inetd +
			`"Sockets": {"Listener": {"SockType": "stream", "SockFamily": "IPv6", "SockNodeName": "::1", "SockServiceName": "80"}}`},
		"timer at midnight": {base.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
			`"StartCalendarInterval": [{"Month": 1, "Day": 1, "Hour": 0, "Minute": 0}, {"Minute": 0}, {"Minute": 15}, {"Minute": 30}, {"Minute": 45}]`},
		"timer in a zone": {base.At(time.Date(2030, 12, 31, 23, 59, 0, 0, time.FixedZone("", 20700))),
			`"StartCalendarInterval": [{"Month": 12, "Day": 31, "Hour": 23, "Minute": 59}, {"Minute": 14}, {"Minute": 29}, {"Minute": 44}, {"Minute": 59}]`},
		"watcher":  {watcher, `"WatchPaths": ["/a&b", "/ü"]`},
		"reloader": {base.UntilSuccess(), restarted},
		"headless": {base.Headless(), `"LimitLoadToSessionType": ["Aqua", "Background"]`},
	} {
		t.Run(name, func(t *testing.T) {
			var want map[string]any
			if err := json.Unmarshal([]byte("{"+common+", "+c.want+"}"), &want); err != nil {
				t.Fatal(err)
			}
			if got := viaPlistlib(t, c.plist); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		})
	}
}

func TestPlistTimerFiresInEveryZone(t *testing.T) {
	for minute := range 60 {
		at := time.Date(2030, 3, 31, 1, minute, 0, 0, time.UTC)
		entries := units.Plist{}.At(at).StartCalendarInterval
		for offset := -12 * 3600; offset <= 14*3600; offset += 900 {
			want := units.CalendarEntry{"Minute": at.In(time.FixedZone("", offset)).Minute()}
			if !slices.ContainsFunc(entries, func(entry units.CalendarEntry) bool { return reflect.DeepEqual(entry, want) }) {
				t.Fatalf("%v misses %v at offset %d", entries, at, offset)
			}
		}
	}
}

func TestPlistRefusesWhatItCannotHold(t *testing.T) {
	for _, path := range []string{"/a\x01b", "/a\nb", "/a\xffb", "/a\uffffb"} {
		if _, err := (units.Plist{WatchPaths: []string{path}}).Encode(); err == nil || !strings.Contains(err.Error(), "rename it") {
			t.Errorf("%q: %v", path, err)
		}
	}
	for _, address := range []string{"localhost:80", "127.0.0.1", ":80"} {
		if _, err := (units.Plist{}).Listening(address); err == nil {
			t.Errorf("%q was taken for an address", address)
		}
	}
}
