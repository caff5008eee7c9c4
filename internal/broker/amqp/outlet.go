package amqp

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/rabbitmq/amqp091-go"
)

// maxRound is the most messages that await confirms, and so the most that can be returned.
const maxRound = 4096

// An outlet is a channel with confirms.
type outlet struct {
	*amqp091.Channel
	link    *link
	returns chan amqp091.Return
	closed  chan *amqp091.Error
}

func openOutlet(ctx context.Context, l *link) (*outlet, error) {
	o := &outlet{link: l}
	err := l.do(ctx, func() (err error) {
		if o.Channel, err = l.Channel(); err != nil {
			return err
		}
		o.returns = o.NotifyReturn(make(chan amqp091.Return, maxRound))
		o.closed = o.NotifyClose(make(chan *amqp091.Error, 1))
		return o.Confirm(false)
	})
	if err != nil {
		return nil, fmt.Errorf("opening a channel: %w", err)
	}
	return o, nil
}

// send returns how many letters, from the first on, the broker has taken.
func (o *outlet) send(ctx context.Context, letters []letter) (taken int, err error) {
	confirms := make([]*amqp091.DeferredConfirmation, 0, len(letters))
	err = o.link.do(ctx, func() (err error) {
		o.link.socket.cork(true)
		for i := 0; i < len(letters) && err == nil; i++ {
			var confirm *amqp091.DeferredConfirmation
			to := letters[i].to
			mandatory := to.exchange == "" || !o.link.config.DropUnheard
			if confirm, err = o.PublishWithDeferredConfirm(to.exchange, to.key, mandatory, false, letters[i].Publishing); err == nil {
				confirms = append(confirms, confirm)
			}
		}
		o.link.socket.cork(false)
		for _, confirm := range confirms {
			confirm.Wait()
		}
		if o.IsClosed() {
			if cause := <-o.closed; cause != nil {
				return cause
			}
			return amqp091.ErrClosed
		}
		return err
	})

	// The broker returns a message before it confirms it, so these are all.
	returned := map[place]bool{}
	for len(o.returns) > 0 {
		r := <-o.returns
		returned[place{r.Exchange, r.RoutingKey}] = true
	}
	for taken < len(confirms) && confirms[taken].Acked() && !returned[letters[taken].to] {
		taken++
	}
	if taken == len(letters) {
		return taken, nil
	}
	switch to := letters[taken].to; {
	case err != nil:
		return taken, fmt.Errorf("publishing to %s: %w", to, err)
	case !returned[to]:
		return taken, fmt.Errorf("the broker declined a message for %s; a queue may be at its length limit, or out of service", to)
	case to.exchange == "":
		return taken, fmt.Errorf("the broker returned a message, because %s is gone; it will be declared again", to)
	default:
		return taken, fmt.Errorf("%w to %s; bind a queue for it, or set DropUnheard=true to drop such messages", ErrUnheard, to)
	}
}

// unfit says why a letter's properties cannot be sent, if so. They must fit one
// frame, or the broker ends the whole connection.
func (o *outlet) unfit(l *letter) string {
	const spare = 512 // for the frame itself, and for what the broker adds to a dead letter
	size := fieldSize(l.Headers) + len(l.ContentType) + len(l.ContentEncoding) + len(l.CorrelationId) +
		len(l.ReplyTo) + len(l.MessageId) + len(l.Type) + len(l.AppId)
	if limit := o.link.Config.FrameSize - spare; size > limit {
		return fmt.Sprintf("the headers have %d bytes, and the broker takes at most %d (frame_max); shorten the reference", size, limit)
	}
	return ""
}

// fieldSize is at least the size of a header's value on the wire.
func fieldSize(value any) int {
	size := 5
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, item := range v {
			size += fieldSize(item)
		}
	case amqp091.Table:
		for name, item := range v {
			size += 1 + len(name) + fieldSize(item)
		}
	default:
		size = 9
	}
	return size
}

var tooLarge = regexp.MustCompile(`PRECONDITION_FAILED - message size \d+ is larger than [a-z ]*(\d+)`)

// sizeLimit finds the broker's limit in the error for a message that exceeds it.
// The protocol has no other way to learn it.
func sizeLimit(err error) (limit int, exceeded bool) {
	if !hasCode(err, amqp091.PreconditionFailed) {
		return 0, false
	}
	match := tooLarge.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, false
	}
	limit, err = strconv.Atoi(match[1])
	return limit, err == nil
}
