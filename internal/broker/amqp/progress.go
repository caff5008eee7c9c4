package amqp

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// An attempt is one try at a batch.
type attempt struct {
	letters  []letter
	done     int // so many, from the first on, are confirmed or refused
	refusals []fetchtask.Refusal
	wary     bool // the next letter has failed before
	err      error
}

func (a *attempt) refuse(reason string) {
	a.refusals = append(a.refusals, fetchtask.Refusal{Index: a.done, Reason: reason})
	a.done++
}

// progress lets a batch that is sent again go on where it stopped. Otherwise each
// retry would add duplicates, and a batch that is larger than the room in a
// bounded queue would never get through.
type progress []bookmark

// bookmarkLife is above the longest pause between retries.
const bookmarkLife = 5 * time.Minute

type bookmark struct {
	made       time.Time
	done, seen int // The letters seen are those that are done, and the next if any.
	refusals   []fetchtask.Refusal
	digest     [sha256.Size]byte // of the letters seen
	references map[string]bool   // of the same
}

func (p *progress) remember(a *attempt) {
	seen := a.letters[:min(a.done+1, len(a.letters))]
	b := bookmark{time.Now(), a.done, len(seen), a.refusals, digest(seen), map[string]bool{}}
	for i := range seen {
		b.references[seen[i].reference] = true
	}
	*p = append(*p, b)
}

// resume uses up each bookmark that shares a reference with the letters: once an
// older change may have been sent again, a later one must not be skipped.
func (p *progress) resume(letters []letter) *attempt {
	a := &attempt{letters: letters}
	*p = slices.DeleteFunc(*p, func(b bookmark) bool {
		if time.Since(b.made) > bookmarkLife {
			return true
		}
		if !slices.ContainsFunc(letters, func(l letter) bool { return b.references[l.reference] }) {
			return false
		}
		if b.digest == digest(letters[:min(b.seen, len(letters))]) {
			a.done, a.refusals, a.wary = b.done, slices.Clone(b.refusals), true
		}
		return true
	})
	return a
}

func digest(letters []letter) [sha256.Size]byte {
	hash := sha256.New()
	for i := range letters {
		l := &letters[i]
		fmt.Fprintf(hash, "%s %q %q %v %d ", l.to, l.MessageId, l.reference, l.Headers, len(l.Body))
		hash.Write(l.Body)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
