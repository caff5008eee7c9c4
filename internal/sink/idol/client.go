package idol

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A client speaks to both ports of one server.
type client struct {
	http       *sink.HTTPClient
	index, aci port
}

func newClient(c Config) (*client, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	if c.URL == "" || c.Database == "" {
		return nil, errors.New("URL and Database are both needed")
	}
	index, indexErr := newPort("URL", c.URL)
	aci, aciErr := c.aciPort()
	transport, err := sink.NewHTTPClient(c.CAFile, c.Timeout)
	return &client{transport, index, aci}, errors.Join(indexErr, aciErr, err)
}

// send returns the body of a successful reply. Every action here may run twice.
func (c *client) send(ctx context.Context, p port, path string, body []byte) (string, error) {
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	reply, err := c.http.Do(ctx, sink.Request{Method: method, URL: p.base + path, Header: p.header, Body: body, MaxReply: 16 << 20, Repeatable: true})
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", p.setting, err)
	case !reply.OK():
		return "", fmt.Errorf("%s answered HTTP %d, %s; check that %s is the right port, and that this host may use it",
			p.base, reply.Status, p.quote(reply.Body), p.setting)
	}
	return reply.Body, nil
}

func (p port) quote(text string) string {
	return fmt.Sprintf("%.200q", p.credentials.Mask(strings.TrimSpace(text)))
}

const whichPort = "URL must be the index port, often 9101, and ACIURL the ACI port, often 9100"

var indexID = regexp.MustCompile(`^\s*INDEXID=(\d+)\s*$`)

// submit queues an index action and returns the job's id.
func (c *client) submit(ctx context.Context, path string, body []byte) (string, error) {
	reply, err := c.send(ctx, c.index, path, body)
	if err != nil {
		return "", err
	}
	if match := indexID.FindStringSubmatch(reply); match != nil {
		return match[1], nil
	}
	if strings.Contains(reply, "<autnresponse") {
		return "", fmt.Errorf("%s is an ACI port; "+whichPort, c.index.base)
	}
	return "", fmt.Errorf("%s gave no INDEXID, but %s; check that URL is IDOL's index port, and that this host may index", c.index.base, c.index.quote(reply))
}

// A response holds what the sink reads from the replies of the ACI port.
type response struct {
	XMLName   xml.Name `xml:"autnresponse"`
	Outcome   string   `xml:"response"`
	Error     string   `xml:"responsedata>error>errorstring"`
	Jobs      []status `xml:"responsedata>item"`
	Databases *struct {
		Names []string `xml:"database>name"`
	} `xml:"responsedata>databases"`
}

// ask runs an action on the ACI port.
func (c *client) ask(ctx context.Context, action string) (r response, err error) {
	reply, err := c.send(ctx, c.aci, "/action="+action, nil)
	if err != nil {
		return r, err
	}
	decoder := xml.NewDecoder(strings.NewReader(reply))
	// Older servers declare ISO-8859-1, and none declares a third encoding.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) {
		return charmap.ISO8859_1.NewDecoder().Reader(input), nil
	}
	switch err := decoder.Decode(&r); {
	case err != nil:
		return r, fmt.Errorf("%s is not an ACI port, for it said %s; "+whichPort,
			c.aci.base, c.aci.quote(reply))
	case r.Outcome != "SUCCESS":
		return r, fmt.Errorf("%s refused %s: %s; this host needs the right to run GetStatus and IndexerGetStatus", c.aci.base, action, c.aci.quote(r.Error))
	}
	return r, nil
}
