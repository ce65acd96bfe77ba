package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/platform"
	"cryochamber/scheduler"
)

// opened is a chamber for the length of one request.
type opened struct {
	*scheduler.Keeper
	redactor func() text.Redactor
}

func (o *opened) redact(s string) string { return o.redactor().Redact(s) }

func openedFor(k *scheduler.Keeper) *opened { return &opened{k, sync.OnceValue(k.Redactor)} }

func (h Hub) open(id string) (*opened, error) {
	k, err := scheduler.OpenID(h.Host, id)
	if errors.Is(err, scheduler.ErrUnknown) {
		return nil, errNoChamber
	} else if err != nil {
		return nil, err
	}
	return openedFor(k), nil
}

// FindChamber returns the id of the chamber with that id, directory or name.
func (h Hub) FindChamber(ctx context.Context, given string) (string, error) {
	all, err := scheduler.List(ctx, h.Host)
	if err != nil {
		return "", err
	}
	at, _ := chamber.At(given)
	found := slices.DeleteFunc(all, func(s scheduler.Status) bool { return s.ID != given && s.Name != given && s.Dir != at.Dir })
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%q is not a chamber that has been started; `cryo ps` lists them", given)
	case 1:
		return found[0].ID, nil
	}
	return "", fmt.Errorf("%q could be %s or %s; give the whole path", given, found[0].Dir, found[1].Dir)
}

// guestStatus is all that a guest learns of a chamber.
type guestStatus struct {
	ID       string     `json:"id"`
	Name     string     `json:"name"`
	State    string     `json:"state"`
	NextWake *time.Time `json:"next_wake"`
}

func forGuest(s scheduler.Status) guestStatus { return guestStatus{s.ID, s.Name, s.State, s.NextWake} }

func (s *server) listChambers(c *call) (any, error) {
	if c.isOwner() {
		return scheduler.List(c.Context(), s.Host)
	}
	shared := []guestStatus{}
	for _, id := range c.grant.Chambers {
		o, err := s.open(id)
		if errors.Is(err, errNoChamber) {
			continue
		} else if err != nil {
			return nil, err
		}
		status, err := o.Status(c.Context())
		if err != nil {
			return nil, err
		}
		shared = append(shared, forGuest(status))
	}
	return shared, nil
}

func (*server) status(c *call) (any, error) {
	status, err := c.chamber.Status(c.Context())
	if !c.isOwner() {
		return forGuest(status), err
	}
	return status, err
}

// statusAfter answers a control.
func (s *server) statusAfter(c *call, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return s.status(c)
}

func (s *server) start(c *call) (any, error) { return s.startBy(c, c.chamber.Start) }

func (s *server) restart(c *call) (any, error) { return s.startBy(c, c.chamber.Restart) }

func (s *server) startBy(c *call, start func(context.Context, scheduler.StartOptions) (scheduler.Started, error)) (any, error) {
	// Its waiter would be a child of the hub's service, and end when the hub is next idle.
	if record, _ := c.chamber.Entry.Record(); record.Backend == platform.Portable && s.setup.Backend == platform.Systemd {
		return nil, errors.New("this chamber runs without a service manager, and the hub with one; run `cryo start` on the host")
	}
	_, err := start(c.lasting(), scheduler.StartOptions{Env: s.env, KeepEnv: true})
	return s.statusAfter(c, err)
}

func (s *server) stop(c *call) (any, error) { return s.statusAfter(c, c.chamber.Stop(c.lasting())) }

func (s *server) wake(c *call) (any, error) {
	return s.statusAfter(c, c.chamber.WakeNow(c.lasting(), chamber.Message{}))
}

func (s *server) setAgent(c *call) (any, error) {
	var wanted struct {
		Agent string `json:"agent"`
	}
	if err := c.decode(&wanted); err != nil {
		return nil, err
	}
	if strings.Contains(wanted.Agent, "[redacted]") {
		return nil, errors.New("part of that command is hidden here, and saving it would lose that part; write it out, or edit cryo.toml")
	}
	return s.statusAfter(c, c.chamber.SetAgent(c.lasting(), strings.TrimSpace(wanted.Agent), s.env))
}

var chamberName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._ -]{0,63}$`) })

func (s *server) createChamber(c *call) (any, error) {
	var wanted struct {
		Name, Plan, Agent, Timezone string
		Provider                    chamber.Provider
	}
	if err := c.decode(&wanted); err != nil {
		return nil, err
	}
	name := strings.TrimSpace(wanted.Name)
	if !chamberName().MatchString(name) {
		return nil, errors.New("the name must start with a letter or a digit, and have up to 64 of those, spaces, '.', '_' or '-'")
	}
	if err := checkPlan(wanted.Plan); err != nil {
		return nil, err
	}
	setup, err := s.Setup()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(setup.ChamberRoot, name)
	if err := disk.MakeDir(setup.ChamberRoot); err != nil {
		return nil, err
	}
	// Making it is what claims the name, so only this request's own files are ever removed.
	if err := os.Mkdir(dir, disk.DirMode); errors.Is(err, fs.ErrExist) {
		return nil, refuse(http.StatusConflict, "%s is there already; choose another name", dir)
	} else if err != nil {
		return nil, err
	}
	k, _, err := scheduler.Init(c.lasting(), s.Host, dir, scheduler.InitOptions{
		Plan: wanted.Plan, Agent: cmp.Or(strings.TrimSpace(wanted.Agent), setup.DefaultAgent), Timezone: wanted.Timezone, Provider: wanted.Provider,
	})
	if err == nil {
		err = disk.SyncDir(setup.ChamberRoot)
	}
	if err == nil {
		// Not KeepEnv: what is saved would be that of a deleted chamber of this name.
		_, err = k.Start(c.lasting(), scheduler.StartOptions{Env: s.env})
	}
	if err != nil {
		advice := strings.NewReplacer("`cryo start`", "`cryohub restart`", "set `agent` in cryo.toml to", "choose")
		return nil, errors.Join(errors.New(advice.Replace(err.Error())), os.RemoveAll(dir))
	}
	c.chamber, c.status = openedFor(k), http.StatusCreated
	return s.status(c)
}
