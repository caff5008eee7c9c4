package amqp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestValidate(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"":                       func(*Config) {},
		"URL is malformed":       func(c *Config) { c.URL = "amqp://u:secret%zz@127.0.0.1/" },
		"URL is malformed;":      func(c *Config) { c.URL = "amqp://u:12/secret@127.0.0.1/" },
		"URL must start with":    func(c *Config) { c.URL = "http://u:secret@127.0.0.1/" },
		"amqps:// for CAFile":    func(c *Config) { c.CAFile = "ca.pem" },
		"CertFile goes with":     func(c *Config) { c.KeyFile = "key.pem" },
		"Username is needed":     func(c *Config) { c.Password = "secret" },
		"ErrorQueue is also":     func(c *Config) { c.ErrorQueue = "q" },
		"EventExchange is longe": func(c *Config) { c.EventExchange = strings.Repeat("x", 256) },
	} {
		c, got := settings("amqp://127.0.0.1/"), ""
		edit(&c)
		for _, problem := range c.Validate() {
			got += fmt.Sprintln(problem.Key, problem.Message)
		}
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "secret") {
			t.Errorf("problems %q, want %q", got, want)
		}
	}
	same(t, settings("amqp://u:secret@LocalHost").Identity(), settings("amqp://localhost:5672/%2f").Identity())
}

func TestCheck(t *testing.T) {
	t.Parallel()
	address := testserver.RabbitMQ(t)
	ok(t, Check(t.Context(), settings(address)))
	_, err := newPeer(t, address).QueueDeclarePassive("q", false, false, false, false, nil)
	fails(t, err, "NOT_FOUND")
	fails(t, Check(t.Context(), settings(address+"x")), "check the virtual host")

	u, err := url.Parse(address)
	ok(t, err)
	user := u.User
	u.User = nil
	c := settings(u.String())
	password, _ := user.Password()
	c.Username, c.Password = user.Username(), config.Secret(password)
	ok(t, Check(t.Context(), c))
	c.Password = "mistyped"
	err = Check(t.Context(), c)
	fails(t, err, "check the user and the password")
	same(t, strings.Contains(err.Error(), "mistyped"), false)
}

// selfSigned writes a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) (certFile, keyFile config.Path) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ok(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ok(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	ok(t, err)
	write := func(kind string, data []byte) config.Path {
		path := filepath.Join(t.TempDir(), "file.pem")
		ok(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return config.Path(path)
	}
	return write("CERTIFICATE", certificate), write("PRIVATE KEY", private)
}

// secure puts TLS in front of the broker, and returns the new URL.
func secure(t *testing.T, address string, settings *tls.Config) string {
	u, err := url.Parse(address)
	ok(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", settings)
	ok(t, err)
	var relays sync.WaitGroup
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
		from.Close()
	}
	target := u.Host
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err == nil {
				relays.Go(func() { relay(server, client) })
				relays.Go(func() { relay(client, server) })
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	u.Scheme, u.Host = "amqps", listener.Addr().String()
	return u.String()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	var server, client Config
	server.CertFile, server.KeyFile = selfSigned(t)
	client.CertFile, client.KeyFile = selfSigned(t)
	server.CAFile = client.CertFile
	demand, err := server.tls("")
	ok(t, err)
	demand.ClientCAs, demand.ClientAuth = demand.RootCAs, tls.RequireAndVerifyClientCert

	c := settings(secure(t, testserver.RabbitMQ(t), demand))
	fails(t, Check(t.Context(), c), "check CAFile")
	c.CAFile = server.CertFile
	fails(t, Check(t.Context(), c), "CertFile")
	c.CertFile, c.KeyFile = client.CertFile, client.KeyFile
	same(t, len(c.Validate()), 0)
	ok(t, apply(t.Context(), open(t, c), adds(invoices, "a b")))
	same(t, drain(t, consume(t, c, ConsumerOptions{})), "a b")
}
