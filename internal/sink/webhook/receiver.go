package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A receiver is the far end, with all that it takes to be heard there.
type receiver struct {
	target
	client        *sink.HTTPClient
	header        http.Header
	credentials   sink.Credentials
	signingSecret config.Secret
	pause         pause
}

func newReceiver(c Config) (*receiver, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	to, err := c.target()
	if err != nil {
		return nil, fmt.Errorf("URL %w", err)
	}
	header, headerErr := c.header()
	client, clientErr := sink.NewHTTPClient(c.CAFile, c.Timeout)
	r := &receiver{target: to, client: client, header: header, credentials: c.credentials(to), signingSecret: c.SigningSecret}
	return r, errors.Join(headerErr, clientErr)
}

// send makes one request. An answer that is no confirmation is a *statusError.
func (r *receiver) send(ctx context.Context, method string, c caller, m *message) error {
	credentials, err := c.credentials(r.credentials)
	if err != nil {
		return err
	}
	if err := r.pause.wait(ctx); err != nil {
		return err
	}
	c.describe(m)
	r.authenticate(m, credentials)
	reply, err := r.client.Do(ctx, sink.Request{
		Method: method, URL: string(r.url), Header: m.header, Body: m.body,
		MaxReply: 64 << 10, StatusOnly: true, Repeatable: true,
	})
	if err != nil || reply.OK() && reply.Status != http.StatusMultiStatus {
		return err
	}
	failure := &statusError{server: r.server, status: reply.Status, user: c.user.Name}
	if failure.ofContent() {
		failure.explanation = r.excerpt(credentials.Mask(reply.Body))
	}
	r.pause.extend(retryAfter(reply.Header), failure)
	return failure
}

// authenticate adds every header that is secret or proves who is calling.
func (r *receiver) authenticate(m *message, credentials sink.Credentials) {
	maps.Copy(m.header, r.header)
	credentials.Authorize(m.header)
	if r.signingSecret == "" {
		return
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	signature := r.sign([]byte(timestamp+"."), m.body)
	m.header.Set("Tablefeed-Timestamp", timestamp)
	m.header.Set("Tablefeed-Signature", signature)
	if m.header.Get(eventHeaders[0]) != "" {
		// The body alone does not say which document is meant, or what to do with it.
		lines := signature
		for _, name := range eventHeaders {
			lines += "\n" + m.header.Get(name)
		}
		m.header.Set("Tablefeed-Header-Signature", r.sign([]byte(lines)))
	}
}

func (r *receiver) sign(pieces ...[]byte) string {
	mac := hmac.New(sha256.New, []byte(r.signingSecret))
	for _, piece := range pieces {
		mac.Write(piece)
	}
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// excerpt returns the start of a reply on one line, without any secret that it repeats.
func (r *receiver) excerpt(body string) string {
	const shortestSecret, longest = 4, 400
	texts := []string{strings.TrimPrefix(string(r.url), r.server)}
	if plain, err := url.PathUnescape(texts[0]); err == nil {
		texts = append(texts, plain)
	}
	for _, values := range r.header {
		texts = append(texts, values...)
	}
	secrets := []config.Secret{r.signingSecret}
	for _, text := range texts {
		pieces := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" /?&=", c) })
		for _, piece := range append(pieces, text) {
			if len(piece) >= shortestSecret {
				secrets = append(secrets, config.Secret(piece))
			}
		}
	}
	// Masking a short secret first could hide a longer one from the search.
	slices.SortFunc(secrets, func(a, b config.Secret) int { return cmp.Compare(len(b), len(a)) })
	text := sink.Mask(r.credentials.Mask(body), secrets...)
	text = strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || unicode.IsControl(c) }), " ")
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
