package zulip

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// rootLifetime is how long a root may be used after the system stopped trusting it.
const rootLifetime = time.Hour

// knownRoot is the system's root certificate that last vouched for the site.
// Reading all of the system's roots costs more than the rest of a pass.
type knownRoot struct {
	DER  []byte    `json:"der"`
	Seen time.Time `json:"seen"`
}

// transport tries the known root first, and then all that the system trusts.
type transport struct {
	siteHost    string
	quick, full *http.Transport
	root        *knownRoot
	learn       bool
	now         time.Time
}

// newClient returns a client that keeps *root up to date.
func newClient(account Account, root *knownRoot, now time.Time) (*client, error) {
	site, err := url.Parse(account.Site)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: account.Insecure} //nolint:gosec // only if the zuliprc says so
	if account.CertBundle != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(account.CertBundle)) {
			return nil, errors.New("cert_bundle in the zuliprc holds no PEM certificate")
		}
	}
	if account.ClientCert != "" {
		// Without client_cert_key, the key is in the certificate's file.
		pair, err := tls.X509KeyPair([]byte(account.ClientCert), []byte(account.ClientKey+"\n"+account.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("client_cert in the zuliprc: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	t := &transport{
		siteHost: site.Host, root: root, now: now, learn: config.RootCAs == nil,
		full: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
	}
	if cert, err := x509.ParseCertificate(root.DER); err == nil && t.learn && now.Sub(root.Seen).Abs() < rootLifetime {
		t.quick = t.full.Clone()
		t.quick.TLSClientConfig.RootCAs = x509.NewCertPool()
		t.quick.TLSClientConfig.RootCAs.AddCert(cert)
	}
	return &client{account: account, transport: t}, nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	toSite := request.URL.Host == t.siteHost
	if t.quick != nil && toSite {
		response, err := t.quick.RoundTrip(request)
		if unverified := (*tls.CertificateVerificationError)(nil); !errors.As(err, &unverified) {
			return response, err
		}
		// The handshake failed, so nothing was sent.
		t.quick = nil
		if request.GetBody != nil {
			request = request.Clone(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
	response, err := t.full.RoundTrip(request)
	if err == nil && toSite && t.learn && response.TLS != nil && len(response.TLS.VerifiedChains) > 0 {
		chain := response.TLS.VerifiedChains[0]
		*t.root = knownRoot{DER: chain[len(chain)-1].Raw, Seen: t.now}
	}
	return response, err
}
