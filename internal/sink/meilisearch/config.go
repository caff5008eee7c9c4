package meilisearch

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Config holds the settings of a sink with Type=meilisearch.
type Config struct {
	URL     config.Secret `ini:"URL" required:"true" help:"Address of the server, such as http://search:7700."`
	Index   string        `ini:"Index" required:"true" help:"The index. A missing one is created, with the primary key _id."`
	APIKey  config.Secret `ini:"APIKey" help:"A key that may write the index. It is not needed for a server without a master key."`
	CAFile  config.Path   `ini:"CAFile" help:"PEM file of the certificate authorities to trust, in place of the system's."`
	Mapping config.Path   `ini:"Mapping" help:"JSON file of index settings, from which reindex makes the new index. Without it, reindex copies the settings of the present one."`
	Timeout time.Duration `ini:"Timeout" default:"30s" help:"Limit for one request, including its reply. Indexing may take longer."`
}

// indexName leaves room for a generation's name within the server's 400 bytes.
var indexName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Identity names the destination, without credentials.
func (c Config) Identity() string {
	address, _ := sink.ParseAddress(c.URL) // Validate reports a wrong one.
	return "meilisearch " + address.Base + "/" + c.Index
}

// Validate lists what is wrong with the settings that were given.
func (c Config) Validate() (problems config.Problems) {
	report := func(key, message string) {
		problems = append(problems, config.Problem{Key: key, Message: message})
	}
	if strings.Contains(string(c.URL), "@") {
		report("URL", "cannot hold a user or password; put the key in APIKey")
	} else if _, err := sink.ParseAddress(c.URL); err != nil && c.URL != "" {
		report("URL", err.Error())
	}
	if c.Index != "" && !indexName.MatchString(c.Index) || len(c.Index) > 300 {
		report("Index", fmt.Sprintf("%q is not an index name; use at most 300 of A-Z, a-z, 0-9, - and _", c.Index))
	}
	if strings.ContainsFunc(string(c.APIKey), unicode.IsControl) {
		report("APIKey", "holds a line break or control character; give the key alone")
	}
	return append(problems, sink.ValidateHTTP(c.CAFile, c.Timeout)...)
}
