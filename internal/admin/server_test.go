package admin

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// newKeyPair returns a self-signed pair as PEM, and a client that trusts no other.
func (r *rig) newKeyPair() (certificate, key string, client *http.Client) {
	public, private, err := ed25519.GenerateKey(nil)
	r.must(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.must(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	r.must(err)
	certificate, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificate))
	return certificate, key, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestARenewedCertificateIsUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	certificate, key, client := r.newKeyPair()
	r.write("cert.pem", certificate)
	r.write("key.pem", key)
	r.client = client
	if r.start("TLSCertificate=cert.pem\nTLSKey=key.pem", ""); !strings.HasPrefix(r.url, "https://") {
		t.Fatalf("the page is at %s", r.url)
	}

	certificate, key, client = r.newKeyPair()
	r.write("cert.pem", certificate)
	r.want(200, "GET /healthz", "") // half renewed, so with the old one
	r.write("key.pem", key)
	r.client = client
	r.want(200, "GET /healthz", "")
}

func TestListenRefusesAMissingCertificate(t *testing.T) {
	missing := config.Path(t.TempDir() + "/missing.pem")
	_, err := Listen(t.Context(), config.Connector{Listen: "127.0.0.1:0", TLSCertificate: missing, TLSKey: missing}, "", slog.Default())
	if !connector.IsUsage(err) || !strings.Contains(err.Error(), "missing.pem") {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	r, log := &rig{T: t}, slog.New(slog.DiscardHandler)
	settings := config.Connector{StateDirectory: config.Path(t.TempDir())}
	if _, err := ReadToken(settings, log); !connector.IsUsage(err) {
		t.Errorf("before the first start: %v", err)
	}
	private := func() string {
		token, err := ensureToken(settings, log)
		r.must(err)
		info, err := os.Stat(tokenFile(settings))
		if r.must(err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the mode is %v", info.Mode())
		}
		return token
	}
	first := private()
	r.must(os.Chmod(tokenFile(settings), 0o644))
	if private() != first {
		t.Error("a restart changed the token")
	}
	r.must(os.Remove(tokenFile(settings)))
	if private() == first {
		t.Error("the new token is the old one")
	}
	for _, weak := range []string{"", "\n", "hunter2"} {
		r.must(os.WriteFile(tokenFile(settings), []byte(weak), 0o600))
		if _, err := ensureToken(settings, log); !connector.IsUsage(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the token %q gave %v", weak, err)
		}
	}
}

func TestLink(t *testing.T) {
	for listen, want := range map[string]string{":80": "localhost:80", "0.0.0.0:80": "localhost:80", "[::]:80": "localhost:80", "[::1]:80": "[::1]:80"} {
		if got := Link(config.Connector{Listen: listen}, "a&b"); got != "http://"+want+"/#token=a%26b" {
			t.Errorf("%s: %s", listen, got)
		}
	}
}
