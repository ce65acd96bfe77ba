// Package hub serves every chamber of a host over HTTP: the JSON API, its event
// stream and the Agent Console. The OS holds the socket and starts the hub at a
// request; the hub leaves again when it is idle. It keeps no state of a chamber's,
// and does to chambers only what the scheduler does for the command line.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/hub/token"
	"cryochamber/internal/text"
)

// DefaultIdle is how long the hub stays after its last request.
const DefaultIdle = 3 * time.Minute

// Hub is the hub of one host.
type Hub struct{ Host host.Host }

func (h Hub) dir() string { return filepath.Join(h.Host.StateDir(), "hub") }

func (h Hub) setupFile() string { return filepath.Join(h.dir(), "setup.json") }

func (h Hub) envFile() string { return filepath.Join(h.dir(), "environment") }

// runLock is held while a hub process serves.
func (h Hub) runLock() disk.Lock { return disk.FileLock(filepath.Join(h.dir(), "run.lock")) }

// Tokens returns the hub's tokens.
func (h Hub) Tokens() token.Store { return token.Store(filepath.Join(h.dir(), "tokens.json")) }

// Setup is what the last start accepted. A hub that the OS starts obeys it, so
// that a half-made edit of cryohub.toml cannot take effect by itself.
type Setup struct {
	host.Settings
	// Address is Host and Port as IP:port.
	Address string        `json:"address"`
	Idle    time.Duration `json:"idle"`
	// Backend holds the socket; it is empty unless the hub is installed.
	Backend string `json:"backend"`
	Binary  string `json:"binary"`
}

// Setup returns the accepted setup. Before the first start, that is the settings alone.
func (h Hub) Setup() (setup Setup, err error) {
	found, err := disk.ReadJSON(h.setupFile(), &setup)
	if err == nil && !found {
		setup.Settings, err = h.Host.Settings()
	}
	return setup, err
}

// URL is the hub's address from its own host.
func (s Setup) URL() string {
	name := strings.Trim(s.Host, "[]")
	if ip, err := netip.ParseAddr(name); err == nil && ip.IsUnspecified() {
		name = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(name, strconv.Itoa(s.Port))
}

// Links lists the addresses that sign in with a token, the local one first. The
// token is in the fragment, which a browser sends to no server.
func (s Setup) Links(secret string) []string {
	links := []string{s.URL() + "/#token=" + secret}
	for _, name := range s.PublicHosts {
		links = append(links, "https://"+name+"/#token="+secret)
	}
	return links
}

// Flags change cryohub.toml as the hub starts. Zero values change nothing.
type Flags struct {
	Host         string
	Port         *int
	Public       *bool
	DefaultAgent string
	// Idle is kept with the setup, not in the file.
	Idle time.Duration
}

// apply returns the keys that it changed.
func (f Flags) apply(s *host.Settings) map[string]any {
	changed := map[string]any{}
	if f.Host != "" {
		s.Host, changed["host"] = f.Host, f.Host
	}
	if f.Port != nil {
		s.Port, changed["port"] = *f.Port, *f.Port
	}
	if f.Public != nil {
		s.Public, changed["public"] = *f.Public, *f.Public
	}
	if f.DefaultAgent != "" {
		s.DefaultAgent, changed["default_agent"] = f.DefaultAgent, f.DefaultAgent
	}
	return changed
}

// resolve checks the settings, and fixes what depends on where and when they were read.
func (s *Setup) resolve(ctx context.Context) error {
	switch {
	case s.Port < 1 || s.Port > 65535:
		return errors.New("port must be from 1 to 65535")
	case s.ChamberRoot == "":
		return errors.New("chamber_root is empty; name a directory, or remove the key")
	case s.OwnerName == "" || s.OwnerName != text.Line(s.OwnerName, 64):
		return errors.New("owner_name must be one short line")
	}
	for _, name := range s.PublicHosts {
		if name == "" || strings.ContainsAny(name, "/*@ ") {
			return fmt.Errorf(`public_hosts has %q; give plain host names, such as "agents.example.com"`, name)
		}
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", strings.Trim(s.Host, "[]"))
	if err != nil {
		return fmt.Errorf("host %q is not an address of this machine: %w", s.Host, err)
	}
	ip := ips[0].Unmap()
	for _, other := range ips {
		if other.Unmap().Is4() {
			ip = other.Unmap()
			break
		}
	}
	if !ip.IsLoopback() && !s.Public {
		return fmt.Errorf("host %q can be reached from other machines; allow that with --public, or use --host 127.0.0.1", s.Host)
	}
	s.Address = netip.AddrPortFrom(ip, uint16(s.Port)).String()
	for _, path := range []*string{&s.ChamberRoot, &s.ConsoleDir} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// setDefaultAgent changes the file and the accepted setup, and accepts no other edit.
func (h Hub) setDefaultAgent(command string) error {
	setup, err := h.Setup()
	if err == nil {
		err = h.Host.SetSetting("default_agent", command)
	}
	if err != nil {
		return err
	}
	setup.DefaultAgent = command
	return disk.WriteJSON(h.setupFile(), setup)
}

var errNotPublic = errors.New("invites need a public hub; run `cryohub start --public`")

// Grant makes a token for a guest or a webhook, and returns it with its secret.
func (h Hub) Grant(role token.Role, name string, chambers []string) (token.Grant, string, error) {
	setup, err := h.Setup()
	switch {
	case err != nil:
	case role == token.Guest && !setup.Public:
		err = errNotPublic
	case strings.EqualFold(strings.TrimSpace(name), setup.OwnerName):
		err = fmt.Errorf("%q is the owner's name; choose another", name)
	}
	for _, id := range chambers {
		if err == nil {
			_, err = h.open(id)
		}
	}
	if err != nil {
		return token.Grant{}, "", err
	}
	return h.Tokens().Create(role, name, chambers)
}
