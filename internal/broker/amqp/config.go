// Package amqp writes documents to an AMQP 0-9-1 broker such as RabbitMQ, and
// reads them from its queues.
package amqp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// maxName is the protocol's limit, in bytes, for names and routing keys.
const maxName = 255

// Config holds the settings of a sink with Type=amqp.
type Config struct {
	config.Broker
	URL           config.Secret `ini:"URL" required:"true" help:"The broker's address, as amqp://user:password@host:port/vhost, or with amqps:// for TLS."`
	Username      string        `ini:"Username" help:"User to sign in as, unless URL names one."`
	Password      config.Secret `ini:"Password" help:"Password of the user, unless URL holds one."`
	CAFile        config.Path   `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	CertFile      config.Path   `ini:"CertFile" help:"PEM file of a client certificate. Without a user, it also signs in."`
	KeyFile       config.Path   `ini:"KeyFile" help:"PEM file of the private key of CertFile."`
	Timeout       time.Duration `ini:"Timeout" default:"30s" help:"Limit for connecting, for the confirms of one batch, and for silence on the network."`
	Prefetch      int           `ini:"Prefetch" default:"4000" min:"1" max:"65535" help:"The most messages of one queue that are read but not yet acknowledged."`
	EventExchange string        `ini:"EventExchange" default:"tablefeed.events" help:"The direct exchange to which events are published."`
	DropUnheard   bool          `ini:"DropUnheard" help:"Let the broker drop an event or topic message for which no queue is bound. Otherwise it stays in its table."`
}

// Identity names the virtual host, and stays when credentials change.
func (c Config) Identity() string {
	uri, _ := c.uri() // Validate reports a wrong address
	return "amqp " + address(uri) + "/" + url.PathEscape(uri.Vhost)
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() (problems config.Problems) {
	report := func(key, message string) {
		problems = append(problems, config.Problem{Key: key, Message: message})
	}
	switch uri, err := c.uri(); {
	case err != nil && c.URL != "":
		report("URL", err.Error())
	case uri.Scheme == "amqp" && c.CAFile+c.CertFile != "":
		report("URL", "must start with amqps:// for CAFile or CertFile to be used")
	case err == nil && uri.Username == "" && uri.Password != "":
		report("Username", "is needed with a password")
	}
	if _, err := c.certificates(); err != nil {
		report("CertFile", err.Error())
	}
	if len(c.EventExchange) > maxName {
		report("EventExchange", fmt.Sprintf("is longer than the %d bytes that AMQP allows", maxName))
	}
	if slices.Contains(c.ReadQueues(), c.ErrorQueue) {
		report("ErrorQueue", errCircle.Error())
	}
	return append(problems, sink.ValidateHTTP(c.CAFile, c.Timeout)...)
}

var errCircle = errors.New("is also read, so a faulty message would go round for ever; give it a queue of its own")

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, 30*time.Second) }
func (c Config) prefetch() int          { return cmp.Or(c.Prefetch, 4000) }
func (c Config) eventExchange() string  { return cmp.Or(c.EventExchange, "tablefeed.events") }

func (c Config) deadLetter(strategy string) bool { return strings.EqualFold(c.DeadLetter, strategy) }

// uri takes URL apart, with no default user. Its errors are the end of a sentence
// about it, and quote none of it.
func (c Config) uri() (amqp091.URI, error) {
	u, err := url.Parse(string(c.URL))
	// An @ in the path may end a password with a slash in it, which would then pass for the host.
	if err != nil || strings.ContainsAny(string(c.URL), "?# ") || strings.Contains(u.EscapedPath(), "@") {
		return amqp091.URI{}, errors.New("is malformed; write amqp://host:port/vhost with no ? or #, and percent-encode a password in it or move it to Password")
	}
	uri, err := amqp091.ParseURI(string(c.URL))
	if err != nil || u.Hostname() == "" {
		return amqp091.URI{}, errors.New("must start with amqp:// or amqps:// and a host")
	}
	password, _ := u.User.Password()
	uri.Username, uri.Password = cmp.Or(u.User.Username(), c.Username), cmp.Or(password, string(c.Password))
	return uri, nil
}

func address(uri amqp091.URI) string {
	return net.JoinHostPort(strings.ToLower(uri.Host), strconv.Itoa(uri.Port))
}

func (c Config) authentication(uri amqp091.URI) amqp091.Authentication {
	switch {
	case uri.Username != "":
		return uri.PlainAuth()
	case c.CertFile != "":
		return &amqp091.ExternalAuth{}
	}
	return &amqp091.PlainAuth{Username: "guest", Password: "guest"} // as AMQP's URI scheme has it
}

func (c Config) certificates() ([]tls.Certificate, error) {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, errors.New("goes with KeyFile; set both or neither")
	}
	if c.CertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(string(c.CertFile), string(c.KeyFile))
	return []tls.Certificate{pair}, err
}

// tls reads the files anew for each connection, so that a renewed certificate needs no restart.
func (c Config) tls(host string) (*tls.Config, error) {
	settings, err := sink.Trust(c.CAFile)
	if err != nil {
		return nil, err
	}
	settings.ServerName = host
	settings.Certificates, err = c.certificates()
	return settings, err
}
