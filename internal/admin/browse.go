package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *api) choices(*http.Request) (any, error) { return a.service.Connector().Choices(), nil }

func (a *api) messages(r *http.Request) (any, error) {
	limit, err := limitOf(r, 100)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	filter := connector.MessageFilter{
		Outcome: query.Get("outcome"), Task: query.Get("task"), Type: query.Get("type"), ID: query.Get("id"), Reference: query.Get("reference"), Limit: limit,
	}
	if filter.Outcome != "" && !slices.Contains(connector.Outcomes, filter.Outcome) {
		return nil, usagef("outcome must be one of %s", strings.Join(connector.Outcomes, ", "))
	}
	messages := []connector.MessageInfo{}
	for message, err := range a.service.Connector().Messages(r.Context(), filter) {
		if err != nil {
			return nil, err
		}
		messages = append(messages, connector.DescribeMessage(message))
	}
	return object{"messages": messages}, nil
}

type hitInfo struct {
	connector.HitInfo
	FieldsText string `json:"fields_text"`
	Snippet    []span `json:"snippet"`
}

type span struct {
	Text  string `json:"text"`
	Match bool   `json:"match"`
}

func (a *api) search(r *http.Request) (any, error) {
	limit, err := limitOf(r, 20)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	found, err := a.service.Connector().Search(r.Context(), query.Get("sink"), query.Get("q"), limit+1)
	if err != nil {
		return nil, err
	}
	hits, size, more := []hitInfo{}, 0, false
	for hit, err := range found {
		if err != nil {
			return nil, err
		}
		if more = len(hits) == limit || size >= maxListBytes; more {
			break
		}
		info := hitInfo{connector.DescribeHit(hit), asText(hit.Fields), []span{}}
		for _, s := range hit.Snippet {
			info.Snippet = append(info.Snippet, span(s))
		}
		hits, size = append(hits, info), size+len(info.FieldsText)
	}
	return object{"hits": hits, "more": more}, nil
}
