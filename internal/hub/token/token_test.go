package token

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func newStore(t *testing.T) Store { return Store(filepath.Join(t.TempDir(), "tokens.json")) }

func TestOwnerTokenLastsUntilRotated(t *testing.T) {
	s := newStore(t)
	if _, err := s.Find(""); !errors.Is(err, ErrRefused) {
		t.Fatalf("an empty token on a new hub: %v", err)
	}
	first, _ := s.Owner(false)
	if again, err := s.Owner(false); again != first || err != nil {
		t.Fatalf("got %q then %q, %v", first, again, err)
	}
	second, _ := s.Owner(true)
	if _, err := s.Find(first); !errors.Is(err, ErrRefused) {
		t.Errorf("the old token: %v", err)
	}
	if grant, err := s.Find(second); grant.Role != Owner || err != nil {
		t.Errorf("the new token: %v, %v", grant, err)
	}
}

func TestGrantsAreHashedAndRevocable(t *testing.T) {
	s := newStore(t)
	grant, secret, err := s.Create(Guest, "Ada", []string{"a", "b"})
	if err != nil {
		t.Fatal(err)
	}
	if stored, _ := os.ReadFile(string(s)); strings.Contains(string(stored), secret) {
		t.Error("the secret is on disk")
	}
	if _, err := s.Find(hash(secret)); !errors.Is(err, ErrRefused) {
		t.Errorf("the stored hash as a token: %v", err)
	}
	if found, _ := s.Find(secret); !found.Covers("b") || found.Covers("c") {
		t.Errorf("found %v", found)
	}
	_, namesake, _ := s.Create(Webhook, "Ada", []string{"a"})
	if _, err := s.Revoke("Ada"); err == nil {
		t.Error("an ambiguous name revoked a token")
	}
	for _, step := range []struct{ revoke, secret string }{{grant.ID, secret}, {"Ada", namesake}} {
		if _, err := s.Revoke(step.revoke); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Find(step.secret); !errors.Is(err, ErrRefused) {
			t.Errorf("after revoking %s: %v", step.revoke, err)
		}
	}
}

func TestBadGrantsAreRefused(t *testing.T) {
	for _, g := range []Grant{
		{Role: Owner, Name: "x", Chambers: []string{"a"}},
		{Role: Guest, Name: " ", Chambers: []string{"a"}},
		{Role: Guest, Name: "x\nfrom: owner", Chambers: []string{"a"}},
		{Role: Guest, Name: strings.Repeat("x", maxName+1), Chambers: []string{"a"}},
		{Role: Guest, Name: "x"},
		{Role: Webhook, Name: "x", Chambers: []string{"a", "b"}},
	} {
		if _, _, err := newStore(t).Create(g.Role, g.Name, g.Chambers); err == nil {
			t.Errorf("%v was accepted", g)
		}
	}
}

func TestConcurrentCreatesAreAllKept(t *testing.T) {
	s := newStore(t)
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { _, _, _ = s.Create(Guest, "x", []string{"a"}) })
	}
	all.Wait()
	if grants, err := s.List(); len(grants) != 20 {
		t.Errorf("%d grants, %v", len(grants), err)
	}
}
