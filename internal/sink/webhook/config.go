package webhook

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=webhook.
type Config struct {
	URL           config.Secret   `ini:"URL" required:"true" help:"The receiver's address. Its path and query may hold a key, since only scheme and host are ever shown."`
	Method        string          `ini:"Method" default:"POST" oneof:"POST,PUT,PATCH" help:"The method of every request that holds events."`
	Format        string          `ini:"Format" default:"json" oneof:"json,text" help:"With json each event is an object with its id, task, op, reference and fields. With text it is the document in its template's syntax, and the rest is in headers."`
	Mode          string          `ini:"Mode" oneof:"batch,single" help:"Whether a request holds a batch of events or a single one. Left out, it is batch for json and single for text."`
	MaxEvents     int             `ini:"MaxEvents" default:"2000" min:"1" max:"1000000" help:"The most events in one batch."`
	Headers       []config.Secret `ini:"Headers" help:"More headers, each as Name: value, separated by commas. For a value that is a list, repeat the name. Values are never shown."`
	Username      string          `ini:"Username" help:"User for basic authentication."`
	Password      config.Secret   `ini:"Password" help:"Password of Username."`
	BearerToken   config.Secret   `ini:"BearerToken" help:"Token for bearer authentication, in place of Username and Password."`
	SigningSecret config.Secret   `ini:"SigningSecret" help:"Key of the HMAC-SHA256 signature in the header Tablefeed-Signature. Without it, requests are not signed."`
	Probe         string          `ini:"Probe" oneof:"empty,options,connect" help:"How check tries the receiver: with an empty batch, with an OPTIONS request, or by taking any answer to that as success. Left out, it is empty for batches of json and options otherwise."`
	TrustRefusals bool            `ini:"TrustRefusals" help:"Make a dead letter of each event that gets 400 or 422, even while the receiver accepts nothing at all."`
	CAFile        config.Path     `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	Timeout       time.Duration   `ini:"Timeout" default:"30s" help:"Limit for one request, including its reply."`
}

// Identity names the destination, and stays when credentials or headers change.
// Path and query may be secret, so a digest stands for them.
func (c Config) Identity() string {
	to, _ := c.target() // Validate reports a wrong address
	digest := sha256.Sum256([]byte(to.url))
	return fmt.Sprintf("webhook %s #%x", to.server, digest[:6])
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() (problems config.Problems) {
	report := func(key, message string) {
		problems = append(problems, config.Problem{Key: key, Message: message})
	}
	to, err := c.target()
	if err != nil && c.URL != "" {
		report("URL", err.Error())
	}
	header, err := c.header()
	switch {
	case err != nil:
		report("Headers", err.Error())
	case header["Authorization"] != nil && (!to.basic.IsZero() || c.BearerToken != ""):
		report("Headers", "sets Authorization, and so do the credentials; keep one way to sign in")
	case header["Content-Type"] != nil && c.isText() && !c.isSingle():
		report("Headers", "cannot set Content-Type for batches of text, where it names the boundary; set Mode=single")
	}
	switch {
	case c.BearerToken != "" && !to.basic.IsZero():
		report("BearerToken", "cannot be used with a user or password; keep one way to sign in")
	case !isToken(string(c.BearerToken)):
		report("BearerToken", notAToken)
	case c.Password != "" && c.Username == "":
		report("Username", "is needed with Password")
	case strings.Contains(c.Username, ":"):
		report("Username", "cannot hold a colon; put the password in Password")
	}
	return append(problems, sink.ValidateHTTP(c.CAFile, c.Timeout)...)
}

const notAToken = "holds a space, a line break or a character outside ASCII; give the token alone, without the word Bearer"

func isToken(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (c Config) method() string { return strings.ToUpper(cmp.Or(c.Method, http.MethodPost)) }

func (c Config) credentials(to target) sink.Credentials {
	if c.BearerToken != "" {
		return sink.Token("Bearer", c.BearerToken)
	}
	return to.basic
}

func (c Config) isText() bool { return strings.EqualFold(c.Format, "text") }

func (c Config) isSingle() bool {
	return strings.EqualFold(c.Mode, "single") || c.Mode == "" && c.isText()
}

// A target is URL taken apart.
type target struct {
	server string        // scheme and host, fit to be shown
	url    config.Secret // without user and password
	basic  sink.Credentials
}

func (c Config) target() (target, error) {
	text := string(c.URL)
	scheme, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	address, err := sink.ParseAddress(config.Secret(scheme + "://" + rest[:end]))
	switch path := rest[end:]; {
	case !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https"):
		return target{}, errors.New("must start with http:// or https:// and a host")
	// An @ there may end a password with a slash in it, which would then pass for the host.
	case err != nil, strings.ContainsAny(path, "#@ "), strings.ContainsFunc(path, unicode.IsControl), badEscape.MatchString(path):
		return target{}, errors.New("is malformed; write https://host:port/path, move a password to Password, and percent-encode any space, #, @ or % after the host")
	default:
		return target{address.Base, config.Secret(address.Base + path), address.Basic(c.Username, c.Password)}, nil
	}
}

var (
	badEscape  = regexp.MustCompile(`%[[:xdigit:]]?([^[:xdigit:]]|$)`)
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// ownHeaders frame the request, or say what it holds.
	ownHeaders = []string{
		"Connection", "Content-Encoding", "Content-Length", "Expect", "Host",
		"Idempotency-Key", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	}
)

// header parses Headers. Its errors give a position, since a supposed name may be part of a secret.
func (c Config) header() (http.Header, error) {
	header := http.Header{}
	for i, line := range c.Headers {
		name, value, found := strings.Cut(string(line), ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch {
		case !found || !headerName.MatchString(name):
			return nil, fmt.Errorf("item %d is not a header; write Name: value, and repeat the name after a comma", i+1)
		case strings.ContainsFunc(value, unicode.IsControl):
			return nil, fmt.Errorf("item %d holds a line break or a control character; separate headers with commas", i+1)
		case slices.Contains(ownHeaders, name), strings.HasPrefix(name, "Tablefeed-"):
			return nil, fmt.Errorf("item %d is a header that tablefeed sets itself; leave it out", i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}
