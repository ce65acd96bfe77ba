package launchsim

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"

	"howett.net/plist"
)

// config is a plist as it was at its load. It is declared apart from the
// product's type, so that a misspelt key there is refused here.
type config struct {
	Label                  string
	ProgramArguments       []string
	EnvironmentVariables   map[string]string
	LimitLoadToSessionType []string
	ProcessType            string
	ExitTimeOut            int
	AbandonProcessGroup    bool
	StandardOutPath        string
	StandardErrorPath      string

	RunAtLoad             bool
	KeepAlive             map[string]bool
	StartInterval         int
	StartCalendarInterval []map[string]int
	WatchPaths            []string
	QueueDirectories      []string
	Sockets               map[string]map[string]string
	Inetd                 map[string]bool `plist:"inetdCompatibility"`
}

var calendarRange = map[string][2]int{"Minute": {0, 59}, "Hour": {0, 23}, "Day": {1, 31}, "Weekday": {0, 7}, "Month": {1, 12}}

// readPlist is stricter than launchd: it refuses all that it does not simulate.
func readPlist(path string) (c config, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return c, err
	}
	if filepath.Ext(path) != ".plist" || info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return c, errors.New("wrong suffix, owner or mode")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	var keys map[string]any
	if format, err := plist.Unmarshal(data, &keys); err != nil || format != plist.XMLFormat {
		return c, errors.Join(errors.New("not an XML plist"), err)
	}
	delete(keys, "inetdCompatibility")
	for key := range keys {
		if field, ok := reflect.TypeFor[config]().FieldByName(key); !ok || field.Tag != "" {
			return c, fmt.Errorf("unknown key %s", key)
		}
	}
	if _, err := plist.Unmarshal(data, &c); err != nil {
		return c, err
	}
	return c, c.check()
}

func (c config) check() error {
	switch {
	case c.Label == "" || len(c.ProgramArguments) == 0:
		return errors.New("no label or no program")
	case c.StartInterval < 0 || c.ExitTimeOut < 0:
		return errors.New("negative time")
	case !slices.Contains([]string{"", "Standard", "Background", "Adaptive", "Interactive"}, c.ProcessType):
		return errors.New("unknown ProcessType")
	case c.KeepAlive != nil && !maps.Equal(c.KeepAlive, map[string]bool{"SuccessfulExit": false}):
		return errors.New("this KeepAlive is not simulated")
	case len(c.Sockets) > 1 || (len(c.Sockets) == 1) != c.Inetd["Wait"]:
		return errors.New("only one socket, on standard input, is simulated")
	}
	for _, path := range slices.Concat(c.ProgramArguments[:1], c.WatchPaths, c.QueueDirectories, []string{c.StandardOutPath, c.StandardErrorPath}) {
		if path != "" && !filepath.IsAbs(path) {
			return fmt.Errorf("relative path %q", path)
		}
	}
	for _, entry := range c.StartCalendarInterval {
		for field, value := range entry {
			if limits, ok := calendarRange[field]; !ok || value < limits[0] || value > limits[1] {
				return fmt.Errorf("calendar field %s=%d", field, value)
			}
		}
	}
	return nil
}

func (c config) loadsInto(domain string) bool {
	if domain == gui {
		return len(c.LimitLoadToSessionType) == 0 || slices.Contains(c.LimitLoadToSessionType, "Aqua")
	}
	return slices.Contains(c.LimitLoadToSessionType, "Background")
}
