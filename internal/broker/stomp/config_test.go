package stomp_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/broker/stomp"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestValidate(t *testing.T) {
	for _, c := range []struct{ url, queue, key string }{
		{"stomp://u:hush@host/", "orders.out/eu 1", ""},
		{"tcp://u:hush@host", "q", "URL"},
		{"stomp://u:hush/x@host", "q", "URL"},
		{"stomp://u:hush@host?x=1", "q", "URL"},
		{"stomp://u:hush%0Ahost:x@host", "q", "URL"},
		{"stomp://:hush@host", "q", "Username"},
		{"stomp://host", "a,b", "DefaultWriteQueue"},
		{"stomp://host", "a.*", "DefaultWriteQueue"},
		{"stomp://host", "a?consumer.exclusive=true", "DefaultWriteQueue"},
		{"stomp://host", "/topic/a", "DefaultWriteQueue"},
		{"stomp://host", "a ", "DefaultWriteQueue"},
		{"stomp://host", "a\nb", "DefaultWriteQueue"},
	} {
		s, keys := settings(c.url, c.queue), ""
		for _, problem := range s.Validate() {
			keys += problem.Key
		}
		if shown := fmt.Sprint(s.Validate(), s.Identity()); keys != c.key || strings.Contains(shown, "hush") {
			t.Errorf("%s, %q: got %s; want a problem with %q", c.url, c.queue, shown, c.key)
		}
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	brokerURL, openWire, prefix := testserver.ActiveMQ(t)
	must(t, stomp.Check(t.Context(), settings(brokerURL, prefix+"q")))
	wantNumbered(t, consume(t, brokerURL, prefix+"q").rest(), 0)

	wrongPort, _, _ := strings.Cut(strings.Replace(openWire, "tcp", "stomp", 1), "?")
	for url, want := range map[string]string{
		strings.Replace(brokerURL, "tablefeed:", "tablefeed:x", 1): "check Username, Password",
		wrongPort: "STOMP port",
		"stomp://" + serve(t, nil, func(p peer) { _, _ = io.Copy(io.Discard, p) }): "did not answer",
		"stomp://u:hush@" + serve(t, nil, func(p peer) {
			m, _ := p.read()
			fmt.Fprintf(p, "ERROR\nmessage:bad %s\n\n\x00", m["passcode"])
		}): "bad " + config.Secret("hush").String(),
	} {
		c := settings(url, "q")
		c.Timeout = 2 * time.Second
		wantError(t, stomp.Check(t.Context(), c), want)
	}
}

// TLS ends at a relay in front of the real broker.
func TestTLS(t *testing.T) {
	brokerURL, _, prefix := testserver.ActiveMQ(t)
	u, err := url.Parse(brokerURL)
	must(t, err)
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	address := serve(t, &tls.Config{Certificates: issuer.TLS.Certificates}, func(p peer) {
		if broker, err := new(net.Dialer).DialContext(t.Context(), "tcp", u.Host); err == nil {
			defer broker.Close()
			go func() { _, _ = io.Copy(p, broker) }()
			_, _ = io.Copy(broker, p)
		}
	})
	c := settings("stomp+ssl://"+u.User.String()+"@"+address, prefix+"q")
	wantError(t, stomp.Check(t.Context(), c), "CAFile")

	c.CAFile = config.Path(filepath.Join(t.TempDir(), "ca.pem"))
	must(t, os.WriteFile(string(c.CAFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	sinktest.Apply(t, open(t, c), numbered(0, 2)...)
	wantNumbered(t, consume(t, brokerURL, prefix+"q").rest(), 2)
}
