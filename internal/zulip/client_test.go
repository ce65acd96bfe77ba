package zulip

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cryochamber/internal/zulip/zuliptest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noEnv(string) string { return "" }

func zuliprc(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "zuliprc")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestReadAccount(t *testing.T) {
	const clean = "[api]\nemail=b@z.test\nkey=s3cret#1\nsite=https://z.test\n"
	want := Account{Site: "https://z.test", Email: "b@z.test", Key: "s3cret#1"}
	for name, content := range map[string]string{
		"clean":    clean,
		"Windows":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":   "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"as typed": "; bot\n[API]\nEmail = b@z.test \nKEY: \"s3cret#1\"\nsite = Z.test/api/ # ours\ninsecure=False",
	} {
		if got, err := ReadAccount(zuliprc(t, content), noEnv); got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	env := map[string]string{"ZULIP_SITE": "localhost:9991"}
	if got, err := ReadAccount(zuliprc(t, clean), func(k string) string { return env[k] }); got.Site != "http://localhost:9991" {
		t.Errorf("the environment must win: %+v, %v", got, err)
	}
	for content, want := range map[string]string{
		"[api]\ns3cret\n":              "not an INI file",
		"email=a\nkey=s3cret\nsite=z":  "no email in an [api] section",
		clean + "site=ftp://z.test":    "site must be",
		clean + "insecure=maybe":       "true or false",
		clean + "cert_bundle=gone.pem": "gone.pem",
	} {
		_, err := ReadAccount(zuliprc(t, content), noEnv)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func accountOf(t *testing.T, server *zuliptest.Server) Account {
	account, err := ReadAccount(server.Zuliprc(), noEnv)
	must(t, err)
	return account
}

func TestWhomTheClientTrusts(t *testing.T) {
	server := zuliptest.NewTLS(t)
	now, der := time.Now(), server.Certificate().Raw
	bundle := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	for name, c := range map[string]struct {
		bundle string
		root   knownRoot
		want   bool
	}{
		"an unknown issuer":       {},
		"cert_bundle":             {bundle: bundle, want: true},
		"a root seen just now":    {root: knownRoot{der, now}, want: true},
		"a root seen a while ago": {root: knownRoot{der, now.Add(-rootLifetime)}},
	} {
		account := accountOf(t, server)
		account.CertBundle = c.bundle
		client, err := newClient(account, &c.root, now)
		must(t, err)
		if _, err := client.me(t.Context()); (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheKnownRootGivesWayToANewOne(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	old, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	must(t, err)
	server, root := zuliptest.NewTLS(t), knownRoot{old, time.Now()}
	client, err := newClient(accountOf(t, server), &root, time.Now())
	must(t, err)
	system := x509.NewCertPool()
	system.AddCert(server.Certificate())
	client.transport.(*transport).full.TLSClientConfig.RootCAs = system

	_, err = client.send(t.Context(), Topic{StreamID: zuliptest.StreamID, Name: "t"}, "hello")
	if must(t, err); len(server.BotTexts()) != 1 || !bytes.Equal(root.DER, server.Certificate().Raw) {
		t.Errorf("posted %q; or the new root was not kept", server.BotTexts())
	}
}

func TestCredentialsFollowNoRedirect(t *testing.T) {
	server, other := zuliptest.New(t), zuliptest.New(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL+r.RequestURI, http.StatusTemporaryRedirect)
	})
	client, err := newClient(accountOf(t, server), new(knownRoot), time.Now())
	must(t, err)
	if _, err := client.me(t.Context()); err == nil || !strings.Contains(err.Error(), "redirect to "+other.URL) || other.Requests() > 0 {
		t.Fatalf("got %v, and %d requests at the other host", err, other.Requests())
	}
}
