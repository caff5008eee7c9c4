package admin

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tablefeed/tablefeed/connector"
)

type letterInfo struct {
	connector.DeadLetterInfo
	RowText string `json:"row_text"`
}

func (a *api) deadLetters(r *http.Request) (any, error) {
	limit, err := limitOf(r, 50)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	after, err := strconv.ParseInt(cmp.Or(query.Get("after"), "0"), 10, 64)
	if err != nil {
		return nil, usagef(`after must be the "next" of an earlier reply`)
	}
	letters, size, next := []letterInfo{}, 0, ""
	for letter, err := range a.service.Connector().DeadLetters(r.Context(), connector.Selection{Task: query.Get("task"), After: after}) {
		if err != nil {
			return nil, err
		}
		if len(letters) == limit || size >= maxListBytes {
			next = strconv.FormatInt(after, 10)
			break
		}
		info := letterInfo{DeadLetterInfo: connector.DescribeDeadLetter(letter)}
		info.RowText = asText(info.Row)
		letters, size, after = append(letters, info), size+len(info.RowText)+len(info.Reason), letter.Ordinal
	}
	return object{"dead_letters": letters, "next": next}, nil
}

// selectionOf never takes an empty choice to mean every letter.
func selectionOf(r *http.Request) (connector.Selection, error) {
	body, err := decode[struct {
		IDs  []int64 `json:"ids"`
		All  bool    `json:"all"`
		Task string  `json:"task"`
	}](r)
	if err == nil && (body.All == (len(body.IDs) > 0) || len(body.IDs) > maxListItems) {
		err = usagef(`send either up to %d "ids", or "all": true`, maxListItems)
	}
	return connector.Selection{IDs: body.IDs, Task: body.Task}, err
}

func (a *api) retry(r *http.Request) (any, error) {
	selection, err := selectionOf(r)
	if err != nil {
		return nil, err
	}
	return a.service.Connector().RetryDeadLetters(r.Context(), selection)
}

func (a *api) drop(r *http.Request) (any, error) {
	selection, err := selectionOf(r)
	if err != nil {
		return nil, err
	}
	dropped, err := a.service.Connector().DropDeadLetters(r.Context(), selection)
	return object{"dropped": dropped}, err
}
