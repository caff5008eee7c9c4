package connector

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

// maxInstances is how many instances can share groups out. Any more stand by.
const maxInstances = 64

// A circle is the groups that this instance runs on one database, and its view of
// the instances that run just the same ones. Each of those holds one numbered
// lock, its slot, so all can count them and work out the same shares.
//
// The circle only advises when to ask for a group's lock and when to let it go.
// That a group has one writer never depends on it.
type circle struct {
	site *site
	duty duty

	// These belong to the goroutine.
	slot   *database.Lock
	number int
	cohort string // in the slots' names

	mu      sync.Mutex
	seats   []*seat
	counted bool // share, and the seats' taken and free, are known
	members []bool
	share   int
	surplus time.Time // since when it leads more than its share
	// After taking a group that its peers left, it keeps all for a time that grows.
	keep      time.Duration
	keepUntil time.Time
}

func (c *circle) join(w *writer) *seat {
	s := &seat{circle: c, writer: w, names: w.group.lockNames()}
	for _, f := range w.feeds {
		s.tasks += strings.ToLower(f.name()) + "\x00"
	}
	c.mu.Lock()
	c.seats = append(c.seats, s)
	c.mu.Unlock()
	c.duty.need(c.run)
	return s
}

func (s *seat) leave() {
	c := s.circle
	c.mu.Lock()
	c.seats = slices.DeleteFunc(c.seats, func(other *seat) bool { return other == s })
	c.mu.Unlock()
	c.duty.done()
}

func (c *circle) run(ctx context.Context) {
	defer c.dropSlot()
	for {
		if sleep(ctx, standbyPoll); ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		seats := slices.Clone(c.seats)
		c.mu.Unlock()
		// Without a count every writer asks for its lock, and reports what is wrong.
		if len(seats) < 2 || c.count(ctx, seats) != nil {
			c.dropSlot()
		}
	}
}

// count finds the peers and the groups that others hold, in one query.
func (c *circle) count(ctx context.Context, seats []*seat) error {
	var names, groups []string
	for _, s := range seats {
		names, groups = append(names, s.names[0]), append(groups, s.tasks+strings.Join(s.names, "\x00"))
	}
	slices.Sort(groups)
	if cohort := fmt.Sprintf("instance %x ", sha256.Sum256([]byte(strings.Join(groups, "\n")))); cohort != c.cohort {
		c.dropSlot()
		c.cohort = cohort
	}
	slots := make([]string, maxInstances)
	for i := range slots {
		slots[i] = fmt.Sprint(c.cohort, i)
	}
	if err := c.takeSlot(ctx, slots); err != nil {
		return err
	}
	held, err := c.slot.HeldElsewhere(ctx, append(slots, names...))
	if err != nil {
		return err
	}
	held[c.number] = true
	c.update(held[:maxInstances], seats, held[maxInstances:])
	return nil
}

func (c *circle) takeSlot(ctx context.Context, slots []string) (err error) {
	for i := 0; c.slot == nil && i < len(slots); i++ {
		c.number = i
		if c.slot, err = c.site.tryLock(ctx, 0, slots[i]); !errors.Is(err, database.ErrLocked) {
			break
		}
	}
	return err
}

func (c *circle) dropSlot() {
	if c.slot != nil {
		c.slot.Release()
		c.slot = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counted, c.members = false, nil
}

func (c *circle) update(members []bool, seats []*seat, taken []bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !slices.Equal(members, c.members) {
		c.members, c.keep, c.keepUntil = members, 0, time.Time{}
	}
	for i, s := range seats {
		if s.taken = taken[i]; s.taken || s.held {
			s.free = time.Time{}
		} else if s.free.IsZero() || !c.counted {
			s.free = now
		}
	}
	c.counted, c.share = true, fairShare(len(seats), members, c.number)
	switch excess := c.excess(); {
	case excess == 0:
		c.surplus = time.Time{}
	case c.surplus.IsZero():
		c.surplus = now
	case now.Sub(c.surplus) > longPass:
		c.haltPasses(excess)
		c.surplus = now
	}
}

// fairShare gives the odd groups to the lowest slots, so that the shares add up.
func fairShare(groups int, members []bool, own int) int {
	count, rank := 0, 0
	for slot, present := range members {
		if slot == own {
			rank = count
		}
		if present {
			count++
		}
	}
	return (groups + count - 1 - rank) / count
}
