package idol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const (
	maxReference = 2048    // bytes; percent-encoded, it fits maxList
	maxList      = 7000    // bytes of references in an address, which proxies limit to 8 KiB
	maxBody      = 4 << 20 // bytes; a larger document goes alone

	endOfData = "\n#DREENDDATANOOP\n\n"
)

// A kind says which changes can share a request.
type kind struct {
	action string
	xml    bool
	keep   bool // a document that exists stays as it is
}

const (
	addAction     = "DREADDDATA"
	replaceAction = "DREREPLACE"
	deleteAction  = "DREDELETEREF"
)

// A request is one index action.
type request struct {
	kind
	path      string
	body      []byte
	documents int // that IDOL must report as processed
}

// A stage is requests that have no reference in common, so their order does not matter.
type stage struct{ requests []*request }

// A plan is the stages of one call. Each begins when the one before has finished.
type plan struct {
	database string
	stages   []stage
	next     map[string]int // by reference, the first stage that it may join
	scratch  []byte
}

var errOtherDatabase = errors.New("removes and updates go only to Database; make the two agree, or give each database its own task and sink")

func (p *plan) build(changes []document.Change) (refusals []fetchtask.Refusal, err error) {
	p.next = make(map[string]int, len(changes))
	for i, change := range changes {
		switch err := p.add(change); {
		case errors.Is(err, errOtherDatabase): // most likely a fault of the settings
			return nil, err
		case err != nil:
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: err.Error()})
		}
	}
	for _, stage := range p.stages {
		for _, r := range stage.requests {
			p.finish(r)
		}
	}
	return refusals, nil
}

// add plans all of a change, or none of it.
func (p *plan) add(change document.Change) (err error) {
	reference := change.Reference
	switch {
	case len(reference) > maxReference:
		return fmt.Errorf("a reference of more than %d bytes could not be removed from IDOL; build it from other columns", maxReference)
	case change.Op == document.Remove:
		p.scratch = append(appendEscaped(p.scratch[:0], reference), '+')
		p.put(kind{action: deleteAction}, reference, p.scratch)
		return nil
	case strings.ContainsFunc(reference, isControl), strings.TrimSpace(reference) == "":
		return errors.New("a reference for IDOL cannot be blank, or hold a line break or control character; build it from other columns")
	}

	k := kind{action: addAction}
	if k.xml, err = needsXML(change, p.database); err != nil {
		return err
	}
	var replacement []byte
	// Content cannot be compared, so an update that gives any is an add.
	if k.keep = change.Op == document.Update && gjson.GetBytes(change.Fields, document.ContentField).String() == ""; k.keep {
		if replacement, err = replacementOf(change); err != nil {
			return err
		}
	}
	if change.Op = document.Add; k.xml {
		p.scratch = appendXML(p.scratch[:0], change)
	} else if p.scratch, err = sink.AppendIDX(p.scratch[:0], change); err != nil {
		return err
	}
	// DREREPLACE passes over a missing document in silence, so an update first adds it.
	p.put(k, reference, p.scratch)
	if replacement != nil {
		p.put(kind{action: replaceAction}, reference, replacement)
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new(request) }}

// put adds text to the first stage after all that is planned for its reference.
func (p *plan) put(k kind, reference string, text []byte) {
	n := p.next[reference]
	if p.next[reference]++; n == len(p.stages) {
		p.stages = append(p.stages, stage{})
	}
	limit, s := maxBody, &p.stages[n]
	if k.action == deleteAction {
		limit = maxList
	}
	i := slices.IndexFunc(s.requests, func(r *request) bool { return r.kind == k && len(r.body)+len(text) <= limit })
	if i < 0 {
		r := buffers.Get().(*request)
		*r = request{kind: k, body: r.body[:0]}
		i, s.requests = len(s.requests), append(s.requests, r)
	}
	r := s.requests[i]
	r.body = append(r.body, text...)
	if k.action == addAction && !k.keep {
		r.documents++
	}
}

func (p *plan) finish(r *request) {
	database := string(appendEscaped(nil, p.database))
	switch r.action {
	case deleteAction:
		r.path = fmt.Sprintf("/%s?Docs=%s&DREDbName=%s", r.action, r.body[:len(r.body)-1], database)
		r.body = r.body[:0]
		return
	case replaceAction:
		r.path = fmt.Sprintf("/%s?DatabaseMatch=%s&InsertValue=True&ReplaceAllRefs=True", r.action, database)
	default:
		r.path = fmt.Sprintf("/%s?DREDbName=%s&KillDuplicates=REFERENCE", r.action, database)
		if r.keep {
			r.path += "&KeepExisting=True"
		}
	}
	r.body = append(r.body, endOfData...)
}

func (p *plan) release() {
	for _, stage := range p.stages {
		for _, r := range stage.requests {
			if cap(r.body) <= sink.KeptBuffer {
				buffers.Put(r)
			}
		}
	}
}

// appendEscaped percent-encodes all but letters and digits. In a list of references
// IDOL takes a plus for the separator, so url.QueryEscape would name other documents.
func appendEscaped(dst []byte, text string) []byte {
	for _, c := range []byte(text) {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' {
			dst = append(dst, c)
		} else {
			dst = fmt.Appendf(dst, "%%%02X", c)
		}
	}
	return dst
}
