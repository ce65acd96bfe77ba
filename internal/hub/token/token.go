// Package token keeps the bearer tokens of the hub. The owner's is stored as it
// is, so that the sign-in link can be printed again; all others only as hashes.
// Every look-up reads the file, so a revocation counts at once.
package token

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// Role says what a token's holder may do.
type Role string

// The roles.
const (
	Owner   Role = "owner"   // everything
	Guest   Role = "guest"   // chat in the named chambers
	Webhook Role = "webhook" // post to one inbox
)

const maxName = 64

// Errors that callers tell apart.
var (
	ErrRefused = errors.New("the token is wrong or was revoked")
	ErrUnknown = errors.New("no such token")
)

// Grant is what a token stands for.
type Grant struct {
	ID   string `json:"id"`
	Role Role   `json:"role"`
	// Name signs the holder's messages.
	Name     string    `json:"name"`
	Chambers []string  `json:"chambers"`
	Created  time.Time `json:"created"`
}

// Covers reports whether the grant reaches the chamber with that id.
func (g Grant) Covers(chamber string) bool {
	return g.Role == Owner || slices.Contains(g.Chambers, chamber)
}

func (g Grant) check() error {
	switch {
	case g.Role != Guest && g.Role != Webhook:
		return fmt.Errorf("the role is %q; it must be guest or webhook", g.Role)
	case g.Name == "" || g.Name != text.Line(g.Name, maxName):
		return fmt.Errorf("a token needs a name of one line and at most %d bytes", maxName)
	case len(g.Chambers) == 0:
		return errors.New("a token needs a chamber to be valid for")
	case g.Role == Webhook && len(g.Chambers) > 1:
		return errors.New("a webhook posts to one chamber; make one for each")
	}
	return nil
}

type record struct {
	Grant
	SHA256 string `json:"sha256"`
}

type contents struct {
	Owner  string   `json:"owner"`
	Others []record `json:"others"`
}

// Store is the path of the file that holds the tokens.
type Store string

func (s Store) read() (c contents, err error) {
	_, err = disk.ReadJSON(string(s), &c)
	return c, err
}

func (s Store) update(change func(*contents) error) error {
	release, err := disk.FileLock(string(s) + ".lock").Wait(context.Background())
	if err != nil {
		return err
	}
	defer release()
	c, err := s.read()
	if err != nil {
		return err
	}
	if err := change(&c); err != nil {
		return err
	}
	return disk.WriteJSON(string(s), c)
}

// newSecret holds 130 random bits, so a plain hash is enough to store it by.
func newSecret() string { return "cryo_" + rand.Text() }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Owner returns the owner's token. It makes one if there is none, or with rotate.
func (s Store) Owner(rotate bool) (secret string, err error) {
	err = s.update(func(c *contents) error {
		if c.Owner == "" || rotate {
			c.Owner = newSecret()
		}
		secret = c.Owner
		return nil
	})
	return secret, err
}

// Create stores a guest's or a webhook's grant, and returns it with its secret.
func (s Store) Create(role Role, name string, chambers []string) (Grant, string, error) {
	grant := Grant{
		ID:   strings.ToLower(rand.Text()[:8]),
		Role: role, Name: strings.TrimSpace(name),
		Chambers: slices.Compact(slices.Sorted(slices.Values(chambers))),
		Created:  when.Now().Truncate(time.Second),
	}
	if err := grant.check(); err != nil {
		return Grant{}, "", err
	}
	secret := newSecret()
	return grant, secret, s.update(func(c *contents) error {
		c.Others = append(c.Others, record{grant, hash(secret)})
		return nil
	})
}

// List returns the guests' and webhooks' grants, oldest first.
func (s Store) List() ([]Grant, error) {
	c, err := s.read()
	grants := make([]Grant, len(c.Others))
	for i, r := range c.Others {
		grants[i] = r.Grant
	}
	return grants, err
}

// Revoke removes the grant with that id, or the only one with that name.
func (s Store) Revoke(idOrName string) (revoked Grant, err error) {
	err = s.update(func(c *contents) error {
		i := slices.IndexFunc(c.Others, func(r record) bool { return r.ID == idOrName })
		if i < 0 {
			named := func(r record) bool { return r.Name == idOrName }
			if i = slices.IndexFunc(c.Others, named); i < 0 {
				return fmt.Errorf("%w: %q; `cryohub token list` shows them", ErrUnknown, idOrName)
			}
			if slices.ContainsFunc(c.Others[i+1:], named) {
				return fmt.Errorf("several tokens are named %q; give an id from `cryohub token list`", idOrName)
			}
		}
		revoked = c.Others[i].Grant
		c.Others = slices.Delete(c.Others, i, i+1)
		return nil
	})
	return revoked, err
}

// Find returns what a secret stands for, or ErrRefused.
func (s Store) Find(secret string) (Grant, error) {
	c, err := s.read()
	if err != nil {
		return Grant{}, err
	}
	if c.Owner != "" {
		c.Others = append(c.Others, record{Grant{ID: string(Owner), Role: Owner}, hash(c.Owner)})
	}
	given := []byte(hash(secret))
	for _, r := range c.Others {
		if subtle.ConstantTimeCompare(given, []byte(r.SHA256)) == 1 {
			return r.Grant, nil
		}
	}
	return Grant{}, ErrRefused
}
