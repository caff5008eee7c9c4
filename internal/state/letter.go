package state

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// A Status says what may still become of a dead letter.
type Status string

const (
	// Unresolved letters wait for someone to retry or drop them.
	Unresolved Status = "open"
	// Requested letters wait for their group's writer to retry them.
	Requested Status = "requested"
	// Superseded letters are not retried, because a later change to their
	// document has been delivered.
	Superseded Status = "superseded"
)

// A Letter is a dead letter: an event that could not be rendered, or that its
// sink will never accept.
type Letter struct {
	ID int64 // given by the store, and never to another letter
	// Ordinal is given by the store, and is higher for a letter stored later.
	Ordinal     int64
	Task        string
	Destination string         // the sink's identity
	Reference   string         // "" if unknown; such a letter is never superseded
	Row         *document.Rows // exactly one row
	Reason      string
	Status      Status
	Attempts    int
	Created     time.Time
}

// A Filter selects the letters that match all of its fields. An empty field
// matches every letter.
type Filter struct {
	IDs         []int64
	Tasks       []string // in any letter case
	Destination string
	Statuses    []Status
	After       int64 // an Ordinal, to read on from there
}

// where returns a condition on tablefeed_letters, of f and any further terms.
func (f Filter) where(further ...string) (string, []any) {
	terms := append([]string{"1 = 1"}, further...)
	var args []any
	if len(f.Tasks) > 0 {
		terms = append(terms, "folded_task_hash IN "+placeholders(len(f.Tasks)))
		for _, task := range f.Tasks {
			args = append(args, foldedHash(task))
		}
	}
	if f.Destination != "" {
		terms = append(terms, "destination_hash = ?")
		args = append(args, hash(f.Destination))
	}
	if len(f.Statuses) > 0 {
		terms = append(terms, "status IN "+placeholders(len(f.Statuses)))
		for _, status := range f.Statuses {
			args = append(args, string(status))
		}
	}
	where := strings.Join(terms, " AND ")
	if len(f.IDs) > 0 {
		// CASE hides the other indexes, or SQLite would read every letter of a status for each page.
		where = "id IN " + idList(f.IDs) + " AND CASE WHEN " + where + " THEN 1 END = 1"
	}
	return where, args
}

func foldedHash(task string) []byte {
	if utf8.ValidString(task) { // ToLower would make all invalid bytes alike
		task = strings.ToLower(task)
	}
	return hash(task)
}

// referenceHash identifies a document. It is NULL, which equals nothing, for an
// unknown reference.
func referenceHash(destination, reference string) any {
	if reference == "" {
		return nil
	}
	return beside(reference, hash(destination, reference))
}

// beside makes a hash begin like those of the thousand texts that differ from this
// one only in the end of its last number. Letters mostly come and go in the order
// of such a number, and a batch then writes a few pages of an index, not all.
func beside(text string, sum []byte) []byte {
	stem := text[:max(strings.LastIndexAny(text, "0123456789")-2, 0)]
	copy(sum, hash(stem)[:4])
	return sum
}

// among is where for a page of letters that matched f a moment ago.
func (f Filter) among(page []int64) (string, []any) {
	f.IDs = page
	return f.where()
}
