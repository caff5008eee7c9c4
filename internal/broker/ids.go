package broker

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// IDs is a fetchtask.IDs for rows that are messages. It keeps nothing, since a
// message that comes again brings its own id.
type IDs struct{}

// Issue takes in the content too, because some senders give many messages one id.
// A message without an id cannot be told from its twin, and gets a random one.
func (IDs) Issue(_ context.Context, events []fetchtask.Event, changes []document.Change) (int64, error) {
	for i, event := range events {
		if event.Fault != "" {
			continue
		}
		id := changes[i].ID[:]
		if m := FromRow(event.Row); m.ID == "" {
			_, _ = rand.Read(id) // it never fails
		} else {
			hash := sha256.New()
			fmt.Fprintf(hash, "%q%q%q%q", m.ID, m.Type(), m.Reference, m.Operation)
			if origin := changes[i].Origin; origin != nil {
				// Two subscriptions may bring one event to one receiver.
				fmt.Fprintf(hash, "%q", origin.Task)
			}
			hash.Write(m.Body)
			copy(id, hash.Sum(nil))
		}
	}
	return 0, nil
}

// Redeem has nothing to forget.
func (IDs) Redeem(context.Context, []int64) error { return nil }
