package opensearch

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
)

// Config holds the settings of a sink with Type=opensearch or Type=elasticsearch.
type Config struct {
	URL      []config.Secret `ini:"URL" required:"true" help:"Address of the cluster, such as https://search:9200, or several nodes of one cluster to fail over between. A user:password@ in an address is used for that node."`
	Index    string          `ini:"Index" required:"true" help:"The index, or an alias of one index. The server creates a missing index unless its settings forbid that."`
	Username string          `ini:"Username" help:"User for basic authentication."`
	Password config.Secret   `ini:"Password" help:"Password of Username."`
	APIKey   config.Secret   `ini:"APIKey" help:"API key, encoded or as id:key, in place of Username and Password."`
	CAFile   config.Path     `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	Mapping  config.Path     `ini:"Mapping" help:"JSON file with the body of a create-index request, from which reindex makes the new index. Without it, reindex copies the mappings and settings of the present one."`
	Timeout  time.Duration   `ini:"Timeout" default:"30s" help:"Limit for one request to one node, including its reply."`
}

const defaultTimeout = 30 * time.Second

// Identity names the destination, without credentials and whatever the order of URL.
func (c Config) Identity() string {
	var addresses []string
	for _, address := range c.URL {
		if n, err := c.node(address); err == nil {
			addresses = append(addresses, n.address)
		}
	}
	slices.Sort(addresses)
	return "opensearch " + strings.Join(slices.Compact(addresses), ",") + "/" + c.Index
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() (problems config.Problems) {
	report := func(key, message string) {
		problems = append(problems, config.Problem{Key: key, Message: message})
	}
	for i, address := range c.URL {
		if _, err := c.node(address); err != nil {
			report("URL", fmt.Sprintf("address %d %v", i+1, err))
		}
	}
	if c.Index != "" && !validIndex(c.Index) {
		report("Index", fmt.Sprintf(`%q is not an index name; use at most 255 bytes in lower case, without spaces or \ / * ? " < > | , # :, and do not start with - _ +`, c.Index))
	}
	switch {
	case c.APIKey != "" && (c.Username != "" || c.Password != ""):
		report("APIKey", "cannot be used with Username or Password; keep one way to sign in")
	case strings.ContainsFunc(string(c.APIKey), unicode.IsSpace):
		report("APIKey", "holds a space or line break; give the key alone")
	case c.Password != "" && c.Username == "":
		report("Username", "is needed with Password")
	case strings.Contains(c.Username, ":"):
		report("Username", "cannot hold a colon; put the password in Password")
	}
	if c.Timeout < 0 {
		report("Timeout", "cannot be negative; use a duration such as 30s")
	}
	if _, err := c.tls(); err != nil {
		report("CAFile", err.Error())
	}
	return problems
}

func validIndex(name string) bool {
	return len(name) <= 255 && name != "." && name != ".." && name == strings.ToLower(name) &&
		!strings.ContainsAny(name, `\/*?"<>|,#: `) && !strings.ContainsAny(name[:1], "-_+") &&
		!strings.ContainsFunc(name, unicode.IsControl)
}

// A node is one address of the cluster.
type node struct {
	address       string        // without credentials or a closing slash
	authorization config.Secret // the header's value
	secrets       []string      // to mask, should a reply repeat them
}

// node parses an address. Its errors quote none of it, since it may hold a password.
func (c Config) node(address config.Secret) (node, error) {
	u, err := url.Parse(string(address))
	switch {
	case err != nil, strings.ContainsAny(string(address), "?#"), strings.Contains(u.Path, "@"):
		return node{}, errors.New("is malformed; write https://host:9200 with no ? or #, and percent-encode a password in it or move it to Password")
	case u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return node{}, errors.New("must start with http:// or https:// and a host")
	}
	n := node{address: u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/")}
	user, password := c.Username, string(c.Password)
	if u.User != nil {
		user = u.User.Username()
		if given, ok := u.User.Password(); ok {
			password = given
		}
	}
	switch key := string(c.APIKey); {
	case user != "" || password != "":
		token := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		n.authorization, n.secrets = config.Secret("Basic "+token), []string{token, password}
	case key != "":
		token := key
		if strings.Contains(key, ":") {
			token = base64.StdEncoding.EncodeToString([]byte(key))
		}
		n.authorization, n.secrets = config.Secret("ApiKey "+token), []string{token, key}
	}
	return n, nil
}

func (n node) mask(text string) string {
	for _, secret := range n.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, config.Secret(secret).String())
		}
	}
	return text
}

func (c Config) tls() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile == "" {
		return settings, nil
	}
	pem, err := os.ReadFile(string(c.CAFile))
	if err != nil {
		return nil, err
	}
	settings.RootCAs = x509.NewCertPool()
	if !settings.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate; it should have a line BEGIN CERTIFICATE", c.CAFile)
	}
	return settings, nil
}
