package idol

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=idol.
type Config struct {
	URL        config.Secret `ini:"URL" required:"true" help:"Address of the index port, such as http://idol:9101. A user:password@ in it is sent as basic authentication."`
	ACIURL     config.Secret `ini:"ACIURL" help:"Address of the ACI port of the same server, which reports on index jobs. The default is URL with the port one lower."`
	Database   string        `ini:"Database" required:"true" help:"The IDOL database, which must exist. A template's #DREDBNAME must name the same one."`
	CAFile     config.Path   `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	Timeout    time.Duration `ini:"Timeout" default:"30s" help:"Limit for one request, including its reply."`
	JobTimeout time.Duration `ini:"JobTimeout" default:"5m" help:"How long an index job may stay unfinished before that is reported as an outage. Its events are kept."`
}

const defaultJobTimeout = 5 * time.Minute

// Identity names the destination, without credentials. IDOL ignores the case of a database's name.
func (c Config) Identity() string {
	address, _ := sink.ParseAddress(c.URL)
	return "idol " + address.Base + "/" + strings.ToLower(c.Database)
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() config.Problems {
	problems := sink.ValidateHTTP(c.CAFile, c.Timeout)
	report := func(key, message string) {
		problems = append(problems, config.Problem{Key: key, Message: message})
	}
	if index, err := newPort("URL", c.URL); err == nil {
		if aci, err := c.aciPort(); err != nil {
			report("ACIURL", err.Error())
		} else if aci.base == index.base {
			report("ACIURL", "is the same as URL; "+whichPort)
		}
	} else if c.URL != "" {
		report("URL", err.Error())
	}
	// In a request, these would make it a list or a pattern.
	if strings.ContainsAny(c.Database, "+,*?#") || strings.ContainsFunc(c.Database, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		report("Database", fmt.Sprintf("%q is not the name of one database; leave out spaces and + , * ? #", c.Database))
	}
	if c.JobTimeout < 0 {
		report("JobTimeout", "cannot be negative; use a duration such as 5m")
	}
	return problems
}

// A port is one of the server's two addresses.
type port struct {
	setting     string // that gives it, for messages
	base        string
	header      http.Header
	credentials sink.Credentials
}

func newPort(setting string, text config.Secret) (port, error) {
	address, err := sink.ParseAddress(text)
	p := port{setting, address.Base, http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, address.Basic("", "")}
	p.credentials.Authorize(p.header)
	return p, err
}

func (c Config) aciPort() (port, error) {
	if c.ACIURL != "" {
		return newPort("ACIURL", c.ACIURL)
	}
	if u, err := url.Parse(string(c.URL)); err == nil {
		if n, _ := strconv.Atoi(u.Port()); n > 1 {
			u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(n-1))
			return newPort("ACIURL", config.Secret(u.String()))
		}
	}
	return port{}, errors.New("is needed when URL has no port; give the address of the ACI port, such as http://idol:9100")
}
