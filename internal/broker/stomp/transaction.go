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

// parked is in ActiveMQ's error for a message of a transaction that had to wait
// for room. It never lets such a message through.
const parked = "transaction completed while waiting for space"

// store stores all the messages or none. After errHeld it is none, and taken is how many
// had found room. After any error the connection has ended.
func (c *conn) store(ctx context.Context, messages []encoded) (taken int, err error) {
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	if c.silence == 0 {
		// Without heart-beats, a full broker cannot be told from a dead one.
		defer time.AfterFunc(c.timeout, func() { c.end(c.explain(os.ErrDeadlineExceeded)) }).Stop()
	}
	if len(messages) > 1 {
		return c.transact(messages)
	}
	// Outside a transaction, a message can wait for room.
	if err := c.write(append(c.appendOpening(nil, "SEND"), messages[0].frame...)); err != nil {
		return 0, err
	}
	return 1, c.await(c.lastReceipt, false)
}

// transact costs the broker one flush to disk, and not one for each message. It
// also keeps the order, for ActiveMQ goes on with later messages after refusing one.
// Every SEND has a receipt, and COMMIT waits for them all: ActiveMQ would otherwise
// commit whatever it had not refused.
func (c *conn) transact(messages []encoded) (taken int, err error) {
	// The name is free again after each commit.
	frames := []byte("BEGIN\ntransaction:t\n\n\x00")
	for taken < len(messages) {
		round := distinct(messages[taken:])
		first := c.lastReceipt + 1
		for _, m := range round {
			frames = append(c.appendOpening(frames, "SEND\ntransaction:t"), m.frame...)
		}
		if err := c.write(frames); err != nil {
			return taken, err
		}
		for i := range round {
			if err := c.await(first+i, true); err != nil {
				return taken, err
			}
			taken++
		}
		frames = frames[:0]
	}
	if err := c.write(append(c.appendOpening(frames, "COMMIT\ntransaction:t"), "\n\x00"...)); err != nil {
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

// appendOpening starts a frame that asks for the next receipt.
func (c *conn) appendOpening(dst []byte, opening string) []byte {
	c.lastReceipt++
	dst = append(append(dst, opening...), "\nreceipt:"...)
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
