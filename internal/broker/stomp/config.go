package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=stomp.
type Config struct {
	URL         config.Secret `ini:"URL" required:"true" help:"The broker's STOMP port, as stomp://host:61613, or stomp+ssl://host:61612 for TLS."`
	Username    string        `ini:"Username" help:"User to sign in as, unless URL holds one."`
	Password    config.Secret `ini:"Password" help:"Password of Username."`
	VirtualHost string        `ini:"VirtualHost" help:"The virtual host to ask for. If left out, the host of URL."`
	CAFile      config.Path   `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	Timeout     time.Duration `ini:"Timeout" default:"30s" help:"How long the broker may be silent. One that sends heart-beats while a queue is full is waited for."`
	config.Broker
}

// WritesOnly says that no document can be read from this kind of broker.
func (Config) WritesOnly() {}

// Identity names the broker, and stays when the credentials change.
func (c Config) Identity() string {
	to, _ := c.target() // Validate reports a wrong address
	return "stomp " + to.address + "/" + to.virtualHost
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() (problems config.Problems) {
	report := func(key string, err error) {
		if err != nil {
			problems = append(problems, config.Problem{Key: key, Message: err.Error()})
		}
	}
	switch to, err := c.target(); {
	case err != nil && c.URL != "":
		report("URL", err)
	case err == nil && c.CAFile != "" && !to.secure:
		report("CAFile", errors.New("has no effect without TLS; start URL with stomp+ssl://"))
	case err == nil && to.password != "" && to.user == "":
		report("Username", errors.New("is needed with a password"))
	case strings.ContainsAny(to.user+string(to.password)+to.virtualHost, "\r\n\x00"):
		report("URL", errors.New("has a user, password or virtual host with a line break or NUL, which STOMP cannot send; remove it"))
	}
	if c.DefaultWriteQueue != "" {
		report("DefaultWriteQueue", CheckDestination(c.DefaultWriteQueue))
	}
	for _, d := range c.Documents {
		if queue := c.WriteQueueOf(d); queue != c.DefaultWriteQueue {
			report("Documents", CheckDestination(queue))
		}
	}
	return append(problems, sink.ValidateHTTP(c.CAFile, c.Timeout)...)
}

// CheckDestination accepts a name that ActiveMQ takes for exactly one queue or topic of that name.
func CheckDestination(name string) error {
	switch {
	case name == "" || len(name) > 255:
		return fmt.Errorf("the name of a queue or topic must have 1 to 255 bytes, not %d", len(name))
	case strings.HasPrefix(name, "/"):
		return fmt.Errorf("%q starts with a slash; give the name alone, without /queue/ or /topic/", name)
	case strings.ContainsAny(name, ",*>?"):
		return fmt.Errorf("%q would be taken for a list, a pattern or options; choose a name without , * > and ?", name)
	case name != strings.TrimSpace(name), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q holds a control character, or a space at either end; remove it", name)
	}
	return nil
}

// A target is the broker, and who we are to it.
type target struct {
	address           string // host and port
	secure            bool
	virtualHost, user string
	password          config.Secret
}

// target's errors quote nothing of URL, since it may hold a password.
func (c Config) target() (target, error) {
	u, err := url.Parse(string(c.URL))
	switch {
	case err != nil, strings.ContainsAny(string(c.URL), "?#"), strings.Trim(u.Path, "/") != "":
		return target{}, errors.New("is malformed; write stomp://host:port with nothing after it, and percent-encode a password in it or move it to Password")
	case u.Scheme != "stomp" && u.Scheme != "stomp+ssl", u.Hostname() == "":
		return target{}, errors.New("must start with stomp:// or stomp+ssl:// and a host")
	}
	host, port := strings.ToLower(u.Hostname()), "61613"
	to := target{secure: u.Scheme == "stomp+ssl", virtualHost: cmp.Or(c.VirtualHost, host), password: c.Password}
	if to.secure {
		port = "61612"
	}
	to.address = net.JoinHostPort(host, cmp.Or(u.Port(), port))
	to.user = cmp.Or(u.User.Username(), c.Username)
	if password, ok := u.User.Password(); ok {
		to.password = config.Secret(password)
	}
	return to, nil
}
