package opensearch

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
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
	return append(problems, sink.ValidateHTTP(c.CAFile, c.Timeout)...)
}

func validIndex(name string) bool {
	return len(name) <= 255 && name != "." && name != ".." && name == strings.ToLower(name) &&
		!strings.ContainsAny(name, `\/*?"<>|,#: `) && !strings.ContainsAny(name[:1], "-_+") &&
		!strings.ContainsFunc(name, unicode.IsControl)
}

// A node is one address of the cluster.
type node struct {
	address     string // without credentials or a closing slash
	credentials sink.Credentials
}

func (c Config) node(text config.Secret) (node, error) {
	address, err := sink.ParseAddress(text)
	if err != nil {
		return node{}, err
	}
	n := node{address.Base, address.Basic(c.Username, c.Password)}
	if n.credentials.IsZero() && c.APIKey != "" {
		token := c.APIKey
		if strings.Contains(string(token), ":") {
			token = config.Secret(base64.StdEncoding.EncodeToString([]byte(token)))
		}
		n.credentials = sink.Token("ApiKey", token, c.APIKey)
	}
	return n, nil
}
