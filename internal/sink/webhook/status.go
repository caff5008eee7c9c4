package webhook

import (
	"fmt"
	"net/http"
	"strings"
)

// A statusError is an answer that confirms nothing.
type statusError struct {
	server      string
	status      int
	user        string // in whose name the request was made, if any
	explanation string
}

// ofContent reports whether the status blames what was sent.
func (e *statusError) ofContent() bool {
	switch e.status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return false
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.server, e.status, http.StatusText(e.status)))
	if e.user != "" {
		text += fmt.Sprintf(" to user %q", e.user)
	}
	if e.explanation != "" {
		text += ": " + e.explanation
	}
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + "; check the credentials, Headers and SigningSecret"
	case http.StatusNotFound, http.StatusGone, http.StatusMethodNotAllowed:
		return text + "; check the path in URL, and Method"
	case http.StatusUnsupportedMediaType:
		return text + "; check Format and Mode, or set Content-Type in Headers"
	case http.StatusMultiStatus:
		return text + ", which may hide failures; have it answer for the whole request"
	}
	if e.status/100 == 3 {
		return text + "; redirects are not followed, so set URL to the final address"
	}
	return text
}
