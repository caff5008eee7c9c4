package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/tablefeed/tablefeed/connector"
)

const (
	maxBody = 1 << 20
	// A list of rows or documents ends once it holds maxListBytes of them.
	maxListBytes = 4 << 20
	maxListItems = 1000

	readTime   = 30 * time.Second
	actionTime = 10 * time.Minute
)

// An endpoint returns what is sent as JSON.
type endpoint func(*http.Request) (any, error)

// An object is a reply.
type object = map[string]any

func (a *api) serve(e endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		acts, limit := r.Method == http.MethodPost, readTime
		if acts {
			limit = actionTime
		}
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); acts && kind != "application/json" {
			refuse(w, http.StatusUnsupportedMediaType, "send the header Content-Type: application/json")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit + transferTime))
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		result, err := e(r)
		if err != nil {
			refuse(w, statusOf(err), err.Error())
			return
		}
		if acts {
			a.log.Info("done on request", "path", r.URL.Path, "client", r.RemoteAddr)
		}
		reply(w, http.StatusOK, result)
	}
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case connector.IsConflict(err):
		return http.StatusConflict
	case connector.IsUsage(err):
		return http.StatusBadRequest
	default:
		return http.StatusServiceUnavailable
	}
}

func reply(w http.ResponseWriter, status int, result any) {
	body, err := json.Marshal(result)
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"error": message})
}

// decode refuses unknown fields, since a misspelt "task" would widen what is dropped.
func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, usagef("read the request: %w; send one JSON object of up to 1 MiB", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return body, usagef("the request goes on after its JSON object; send only one")
	}
	return body, nil
}

func limitOf(r *http.Request, usual int) (int, error) {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxListItems {
		return 0, usagef("limit must be from 1 to %d", maxListItems)
	}
	return limit, nil
}

// asText is for browsers, whose JSON.parse rounds long numbers.
func asText(value json.RawMessage) string {
	// Indenting may multiply the size by the depth, which is at most the number of brackets.
	brackets := bytes.Count(value, []byte("[")) + bytes.Count(value, []byte("{"))
	var text bytes.Buffer
	if int64(len(value))*int64(brackets) > maxListBytes || json.Indent(&text, value, "", "  ") != nil {
		return string(value)
	}
	return text.String()
}
