package webhook

import (
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// A caller is what all the events of a request have in common, since its headers
// say it once. Without a user, the sink calls in its own name.
type caller struct {
	eventType string
	user      document.User
}

func callerOf(change document.Change) (c caller) {
	if o := change.Origin; o != nil {
		if c.eventType = o.EventType; o.User != nil {
			c.user = *o.User
		}
	}
	return c
}

// callsService reports whether the events come from a subscription, and not from a table.
func (c caller) callsService() bool { return c.user.Name != "" }

func (c caller) describe(m *message) {
	if c.eventType != "" {
		m.header.Set(typeHeader, escape(c.eventType))
	}
	if c.user.Name != "" {
		m.header.Set(userHeader, escape(c.user.Name))
	}
}

// credentials are the user's, or else own.
func (c caller) credentials(own sink.Credentials) (sink.Credentials, error) {
	switch u := c.user; {
	case u.BearerToken != "" && !isToken(u.BearerToken):
		return sink.Credentials{}, fmt.Errorf("the BearerToken of user %q %s", u.Name, notAToken)
	case u.BearerToken != "":
		return sink.Token("Bearer", config.Secret(u.BearerToken)), nil
	case u.Password == "":
		return own, nil
	case strings.Contains(u.Name, ":"):
		return sink.Credentials{}, fmt.Errorf("user %q cannot sign in with a Password, because of the colon; rename the user, or give it a BearerToken", u.Name)
	default:
		return sink.Basic(u.Name, config.Secret(u.Password)), nil
	}
}
