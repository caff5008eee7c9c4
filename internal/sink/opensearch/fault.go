package opensearch

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A fault is the server's account of why a request or an item failed.
type fault struct {
	status       int    // 0 for an entry of _mget, which has none
	kind, reason string // error.type and error.reason
	cause        string // the reason of the innermost error.caused_by
}

func parseFault(status int, description gjson.Result) fault {
	f := fault{status: status, kind: description.Get("type").Str, reason: description.Get("reason").Str}
	if description.Type == gjson.String {
		f.reason = description.Str
	}
	const maxDepth = 8
	for range maxDepth {
		if description = description.Get("caused_by"); !description.Exists() {
			break
		}
		f.cause = description.Get("reason").Str
	}
	return f
}

func (f fault) String() string {
	var parts []string
	if f.status != 0 {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%d %s", f.status, http.StatusText(f.status))))
	}
	for _, part := range slices.Compact([]string{f.kind, f.reason, f.cause}) {
		// A reason may quote a whole value.
		const maxPart = 400
		if len(part) > maxPart {
			part = strings.ToValidUTF8(part[:maxPart], "") + "…"
		}
		if part != "" {
			parts = append(parts, strings.Join(strings.Fields(part), " "))
		}
	}
	text := strings.Join(parts, ": ")
	if remedy := f.remedy(); remedy != "" {
		text += "; " + remedy
	}
	return text
}

func (f fault) remedy() string {
	switch {
	case f.kind == "index_closed_exception":
		return "open the index"
	case f.kind == "cluster_block_exception":
		return "lift the block, freeing disk space first if that caused it"
	case f.kind == indexNotFound:
		return "create the index, or correct Index"
	case f.status == http.StatusUnauthorized:
		return "check Username and Password, or APIKey"
	case f.status == http.StatusForbidden:
		return "give the user the right to read and write the index"
	case f.status/100 == 3:
		return "redirects are not followed, so set URL to the server's own address"
	case f.kind == "" && (f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed):
		return "check that URL is the cluster's address, without the index"
	}
	return ""
}

// documentArguments are the openings of those illegal_argument_exceptions that
// one document causes. The same type also reports faults of the index.
var documentArguments = regexp.MustCompile(`^(Document contains at least one immense term` +
	`|DocValuesField ".*" is too large` +
	`|mapper \[.*\] (cannot be changed from type|of different type)` +
	`|[Cc]an't merge a non[- ]object mapping` +
	`|Limit of (total fields|mapping depth|nested fields) \[)`)

// ofDocument reports whether an item failed because of what its document holds.
func (f fault) ofDocument() bool {
	if f.status != http.StatusBadRequest {
		return false
	}
	switch f.kind {
	case "mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception":
		// That one is a broken index template, met on creating the index.
		return !strings.HasPrefix(strings.ToLower(f.reason), "failed to parse mapping")
	case "illegal_argument_exception":
		return documentArguments.MatchString(f.reason)
	}
	return false
}

func (f fault) conflict() bool {
	return f.status == http.StatusConflict && f.kind == "version_conflict_engine_exception"
}

// The reason starts with the reference, which could imitate the rest: hence the $.
var storedVersionPattern = regexp.MustCompile(`current version \[(\d+)\] is higher [a-z ]+ \[\d+\]$`)

// storedVersion returns the version that beat ours in a conflict.
func (f fault) storedVersion() (int64, bool) { return number(storedVersionPattern, f.reason) }

var (
	wantedPattern = regexp.MustCompile(`(?:_operation_bytes=|new bytes reserved: \[)(\d+)`)
	limitPattern  = regexp.MustCompile(`(?:max_[a-z_]+_bytes=|larger than the limit of \[)(\d+)`)
)

// oversize reports whether the request is more than the server takes even when
// idle. Any other 429 is back-pressure, and passes.
func (f fault) oversize() bool {
	if f.status != http.StatusTooManyRequests {
		return f.status == http.StatusRequestEntityTooLarge
	}
	wanted, _ := number(wantedPattern, f.reason)
	limit, ok := number(limitPattern, f.reason)
	return ok && wanted > limit
}

func number(pattern *regexp.Regexp, text string) (int64, bool) {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return n, err == nil
}

// A statusError is the failure of a whole request.
type statusError struct {
	address string
	fault
}

// newStatusError shows nothing of a body that is not a search server's error,
// since a proxy's page may repeat the request's headers.
func newStatusError(n node, status int, body string) *statusError {
	f := parseFault(status, gjson.Get(body, "error"))
	if !f.oversize() {
		f.reason, f.cause = n.credentials.Mask(f.reason), n.credentials.Mask(f.cause)
	}
	return &statusError{n.address, f}
}

func (e *statusError) Error() string { return e.address + " answered " + e.String() }

// failedWith reports whether the server answered with this type of error.
func failedWith(err error, kind string) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.kind == kind
}

const indexNotFound = "index_not_found_exception"

// tooLarge reports whether size alone made a request fail.
func tooLarge(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.oversize() || errors.Is(err, sink.ErrLongReply)
}

// divisible reports whether a request might succeed with fewer documents in it.
func divisible(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.status == http.StatusBadRequest || tooLarge(err)
}
