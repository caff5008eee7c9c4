package meilisearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// maxReply is above the 100 MB that the server takes in one request by default.
const maxReply = 128 << 20

// A client speaks to one server about one index and its generations.
type client struct {
	http        *sink.HTTPClient
	address     string
	live        string // the index that users search
	header      http.Header
	credentials sink.Credentials
	watch       chan struct{} // full while someone polls a task closely
}

func newClient(c Config) (*client, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	address, err := sink.ParseAddress(c.URL)
	if err != nil || c.Index == "" {
		return nil, errors.New("both URL and Index must be set")
	}
	cl := &client{
		address: address.Base, live: c.Index, credentials: sink.Token("Bearer", c.APIKey),
		header: http.Header{"Content-Type": {"application/json"}}, watch: make(chan struct{}, 1),
	}
	cl.credentials.Authorize(cl.header)
	cl.http, err = sink.NewHTTPClient(c.CAFile, c.Timeout)
	return cl, err
}

// call returns the JSON object of a 2xx reply. Any other status is a *fault.
func (c *client) call(ctx context.Context, method, path string, body []byte) (gjson.Result, error) {
	reply, err := c.http.Do(ctx, sink.Request{
		Method: method, URL: c.address + path, Header: c.header, Body: body, MaxReply: maxReply,
		Repeatable: path != swapPath, // A second swap would undo the first.
	})
	object := gjson.Parse(reply.Body)
	switch {
	case err != nil:
		return gjson.Result{}, err
	case !reply.OK():
		if len(body) > 0 {
			// After answering before it has read a body, the server may ignore that connection.
			c.http.Close()
		}
		return gjson.Result{}, c.fault(reply.Status, object)
	case !object.IsObject() || !gjson.Valid(reply.Body):
		return gjson.Result{}, c.stranger()
	}
	return object, nil
}

// get also insists on a member by which the reply is known to be the right kind.
func (c *client) get(ctx context.Context, path, member string) (gjson.Result, error) {
	object, err := c.call(ctx, http.MethodGet, path, nil)
	if err == nil && !object.Get(member).Exists() {
		err = c.stranger()
	}
	return object, err
}

func (c *client) stranger() error {
	return fmt.Errorf("%s does not answer as Meilisearch does; set URL to the server's address, without the index", c.address)
}

func indexPath(index string) string  { return "/indexes/" + index }
func addPath(index string) string    { return indexPath(index) + "/documents?primaryKey=" + idField }
func removePath(index string) string { return indexPath(index) + "/documents/delete-batch" }

// The server's codes for what is not there.
const (
	noIndex    = "index_not_found"
	noDocument = "document_not_found"
)

// A fault is the server's rejection of a request, or the failure of a task.
type fault struct {
	status        int // zero for a task
	code, message string
}

func (c *client) fault(status int, body gjson.Result) *fault {
	message := cmp.Or(body.Get("message").Str, fmt.Sprint("HTTP ", status, " ", http.StatusText(status)))
	// It may quote a whole field.
	message = fmt.Sprintf("%.1000s", c.credentials.Mask(message))
	return &fault{status, c.credentials.Mask(body.Get("code").Str), strings.TrimSuffix(message, ".")}
}

func (f *fault) Error() string {
	switch {
	case f.status == http.StatusUnauthorized, f.status == http.StatusForbidden:
		return f.message + "; set APIKey to a key for this index with the actions in docs/meilisearch.md"
	case f.code == "index_primary_key_already_exists":
		return f.message + "; " + primaryKeyRemedy
	case f.code == "" && f.status < http.StatusInternalServerError && f.status != http.StatusRequestEntityTooLarge && f.status != http.StatusTooManyRequests:
		return f.message + "; set URL to the server's address, without the index"
	case f.code == "":
		return f.message
	}
	return f.message + " (" + f.code + ")"
}

func failedWith(err error, codes ...string) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && slices.Contains(codes, f.code)
}

// except returns err unless it is a fault with one of the codes.
func except(err error, codes ...string) error {
	if failedWith(err, codes...) {
		return nil
	}
	return err
}
