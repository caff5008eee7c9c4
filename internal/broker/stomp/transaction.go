package stomp

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"
)

const (
	// maxWindow is the most messages in one transaction.
	maxWindow = 500
	// patience is how long a transaction waits for a receipt before it makes way for a smaller one.
	patience = time.Second
)

// errHeld means that flow control holds up a transaction. Its messages count against
// the queue's memory but cannot be consumed, so waiting might never end.
var errHeld = errors.New("it held a message back")

// transact stores all the messages or, unless the error came after COMMIT, none.
// After an error the connection has ended, and taken is how many had found room.
//
// A transaction costs the broker one flush to disk, and not one for each message. It
// also keeps the order, for ActiveMQ goes on with later messages after refusing one.
// Every SEND has a receipt, and COMMIT waits for them all: ActiveMQ would otherwise
// commit whatever it had not refused.
func (c *conn) transact(ctx context.Context, messages []encoded) (taken int, err error) {
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	if c.silence == 0 {
		// Without heart-beats, a full broker cannot be told from a dead one.
		defer time.AfterFunc(c.timeout, func() { c.fail(os.ErrDeadlineExceeded) }).Stop()
	}
	// The name is free again after each commit.
	frames := []byte("BEGIN\ntransaction:t\n\n\x00")
	for taken < len(messages) {
		round := distinct(messages[taken:])
		first := c.lastReceipt + 1
		for _, m := range round {
			frames = append(c.appendOpening(frames, "SEND"), m.frame...)
		}
		if err := c.write(frames); err != nil {
			return taken, err
		}
		for i := range round {
			if err := c.await(first+i, len(messages) > 1); err != nil {
				return taken, err
			}
			taken++
		}
		frames = frames[:0]
	}
	if err := c.write(append(c.appendOpening(frames, "COMMIT"), "\n\x00"...)); err != nil {
		return taken, err
	}
	return taken, c.await(c.lastReceipt, false)
}

// distinct returns the messages up to the first repeated reference. Only those may be
// under way together, since a message that flow control parks can be overtaken.
func distinct(messages []encoded) []encoded {
	seen := make(map[string]bool, len(messages))
	for i, m := range messages {
		if seen[m.reference] {
			return messages[:i]
		}
		seen[m.reference] = true
	}
	return messages
}

// appendOpening starts a frame of the transaction that asks for the next receipt.
func (c *conn) appendOpening(dst []byte, command string) []byte {
	c.lastReceipt++
	dst = append(append(dst, command...), "\ntransaction:t\nreceipt:"...)
	return append(strconv.AppendInt(dst, int64(c.lastReceipt), 10), '\n')
}

// await waits for the receipt of this number, which must be the next to come.
func (c *conn) await(receipt int, impatient bool) error {
	var tired <-chan time.Time
	if impatient && len(c.receipts) == 0 {
		tired = time.After(patience)
	}
	select {
	case got := <-c.receipts:
		if got == strconv.Itoa(receipt) {
			return nil
		}
	case <-tired:
	case <-c.alive.Done():
	}
	if !impatient {
		return c.fail(errors.New("it sent the receipt of another frame"))
	}
	return c.fail(errHeld)
}
