package zulip

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// Account is a bot on a Zulip server, as a zuliprc file describes it.
type Account struct {
	// Site is the server's URL, without "/api" or a trailing slash.
	Site  string `json:"site"`
	Email string `json:"email"`
	Key   string `json:"key"`
	// Insecure turns off the check of the server's certificate.
	Insecure bool `json:"insecure,omitempty"`
	// CertBundle, ClientCert and ClientKey hold PEM text, not paths: the files
	// may lie where the agent can rewrite them.
	CertBundle string `json:"cert_bundle,omitempty"`
	ClientCert string `json:"client_cert,omitempty"`
	ClientKey  string `json:"client_cert_key,omitempty"`
}

const zuliprcHint = "download the bot's zuliprc from Zulip, under Personal settings > Bots"

// ReadAccount reads a zuliprc file. As in Zulip's own tools, ZULIP_EMAIL,
// ZULIP_API_KEY and ZULIP_SITE win over it.
func ReadAccount(path string, getenv func(string) string) (Account, error) {
	content, err := readSmallText(path)
	if err != nil {
		return Account{}, fmt.Errorf("%w; %s", err, zuliprcHint)
	}
	file, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, SpaceBeforeInlineComment: true}, []byte(content))
	if err != nil {
		// The parser's error quotes the line, which may be the key.
		return Account{}, fmt.Errorf("%s is not an INI file with lines such as key=VALUE; %s", path, zuliprcHint)
	}
	api := file.Section("api")

	var account Account
	for _, field := range []struct {
		key, env string
		value    *string
	}{
		{"email", "ZULIP_EMAIL", &account.Email},
		{"key", "ZULIP_API_KEY", &account.Key},
		{"site", "ZULIP_SITE", &account.Site},
	} {
		if *field.value = strings.TrimSpace(getenv(field.env)); *field.value == "" {
			*field.value = strings.TrimSpace(api.Key(field.key).String())
		}
		if *field.value == "" {
			return Account{}, fmt.Errorf("%s has no %s in an [api] section; %s", path, field.key, zuliprcHint)
		}
	}
	if account.Site, err = cleanSite(account.Site); err != nil {
		return Account{}, fmt.Errorf("%s: %w", path, err)
	}
	if key := api.Key("insecure"); key.String() != "" {
		if account.Insecure, err = key.Bool(); err != nil {
			return Account{}, fmt.Errorf("%s: insecure must be true or false", path)
		}
	}
	for key, pem := range map[string]*string{
		"cert_bundle": &account.CertBundle, "client_cert": &account.ClientCert, "client_cert_key": &account.ClientKey,
	} {
		if name := api.Key(key).String(); name != "" {
			if *pem, err = readSmallText(besides(path, name, getenv("HOME"))); err != nil {
				return Account{}, fmt.Errorf("%s: %s: %w", path, key, err)
			}
		}
	}
	return account, nil
}

func readSmallText(path string) (string, error) {
	data, err := disk.Read(path, 1<<20)
	if err != nil {
		return "", err
	}
	content, ok := text.Decode(data)
	if !ok {
		return "", fmt.Errorf("%s is not a text file", path)
	}
	return content, nil
}

// besides resolves a file name that stands in the file at path.
func besides(path, name, home string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(path), name)
}

func cleanSite(site string) (string, error) {
	bare := !strings.Contains(site, "://")
	if bare {
		site = "https://" + site
	}
	u, err := url.Parse(site)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("site must be the server's address, such as https://example.zulipchat.com")
	}
	u.Host = strings.ToLower(u.Host)
	if bare && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	path := strings.TrimRight(u.EscapedPath(), "/")
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/api/v1"), "/api")
	return u.Scheme + "://" + u.Host + path, nil
}
