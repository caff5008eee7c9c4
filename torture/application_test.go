package torture

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// hotIDs is how many products, from id 1 on, are changed without pause.
const hotIDs = 3

// An application is the concurrent writers of a shop.
//
// A lost event shows in the index only if no later one covers it. So half of the
// products are written just once, and most of the others are changed or removed a
// few times while young, when their first event is in flight, and then left alone.
type application struct {
	*shop
	load load
	// stock is how many products were there before the triggers. They have tags.
	stock int64

	gentle atomic.Bool  // the writers slow to a trickle
	stamps atomic.Int64 // gives each write a value that no other has
	newest atomic.Int64 // the highest id
	// busy holds the ids in open transactions. No two writers take the same one, so
	// the application cannot deadlock unless tablefeed has a part in it.
	busy sync.Map
}

// A load is how hard the application writes.
type load struct {
	rate    int // the most changes a second
	largest int // the most changes in a transaction
}

func newApplication(s *shop, l load, stock int64) *application {
	a := &application{shop: s, load: l, stock: stock}
	a.newest.Store(max(hotIDs, stock))
	return a
}

// start writes until stop is called. Any error fails the test, unless the
// server was down at some time during the transaction.
func (a *application) start(t *testing.T) (stop func()) {
	s, l := a.shop, a.load
	a.gentle.Store(false)
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for i := range s.writers {
		random := newRandom(t, fmt.Sprint("writer ", i))
		writers.Go(func() {
			for ctx.Err() == nil {
				began, epoch := time.Now(), s.epoch.Load()
				ids := a.takeIDs(random)
				err := a.transact(context.WithoutCancel(ctx), random, a.plan(random, ids, i))
				if err != nil && epoch%2 == 0 && epoch == s.epoch.Load() {
					t.Errorf("a write of the application failed: %v\n%s", err, s.latestDeadlock(ctx))
				}
				for _, id := range ids {
					a.busy.Delete(id)
				}
				// Resting as long as it worked, a writer leaves room on a slow machine.
				time.Sleep(max(time.Duration(len(ids)*s.writers)*time.Second/time.Duration(l.rate), min(time.Since(began), 200*time.Millisecond)))
				if a.gentle.Load() {
					pause(ctx, 500*time.Millisecond)
				}
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// takeIDs chooses the products of a transaction.
func (a *application) takeIDs(random *rand.Rand) (ids []int64) {
	for range spread(random, 1, a.load.largest) {
		var id int64
		switch roll, age := random.IntN(100), spread(random, int64(1), 2000); {
		case roll < 30 && a.stock > 0:
			id = random.Int64N(a.stock) | 1 // on either side of a scan
		case roll < 45:
			id = a.newest.Add(1)
		case roll < 90:
			id = max(a.newest.Load()-age, 1) | 1 // even ids are never touched again
		default:
			id = 1 + age%hotIDs
		}
		if _, taken := a.busy.LoadOrStore(id, true); !taken {
			ids = append(ids, id)
		}
	}
	return ids
}

func (a *application) plan(random *rand.Rand, ids []int64, writer int) []string {
	if a.stock == 0 {
		return a.statements(random, ids)
	}
	// InnoDB locks gaps when it cascades, so two writers that did could deadlock.
	return a.statementsWithTags(random, ids, writer == 0)
}

func (a *application) transact(ctx context.Context, random *rand.Rand, statements []string) error {
	fate, delay := random.IntN(100), spread(random, 5*time.Millisecond, 250*time.Millisecond)
	tx, err := a.DB.BeginTx(ctx, &sql.TxOptions{Isolation: a.isolation})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%w, in %.100s", err, statement)
		}
	}
	// One in twelve ends late, after events with higher numbers have been settled,
	// and one in twenty rolls back, late or at once.
	if fate < 8 {
		time.Sleep(delay)
	}
	if fate >= 6 && fate < 11 {
		return tx.Rollback()
	}
	return tx.Commit()
}

// statements deletes some of the products, and inserts or updates the others.
func (a *application) statements(random *rand.Rand, ids []int64) (list []string) {
	var rows []int64
	for _, id := range ids {
		roll := random.IntN(100)
		if roll < 25 && id%2 == 1 {
			list = append(list, fmt.Sprintf("DELETE FROM products WHERE id = %d", id))
			if roll >= 5 {
				continue // the others come back in the same transaction
			}
		}
		rows = append(rows, id)
	}
	if len(rows) == 0 {
		return list
	}
	return append(list, a.upsert(rows...))
}

// statementsWithTags does one thing to each product, so that no second event of
// the transaction covers for a trigger that missed the first.
func (a *application) statementsWithTags(random *rand.Rand, ids []int64, mayCascade bool) (list []string) {
	for i := 0; i < len(ids); i++ {
		id, stamp := ids[i], a.stamps.Add(1)
		add := func(format string, args ...any) { list = append(list, fmt.Sprintf(format, args...)) }
		switch roll := random.IntN(100); {
		case id%2 == 0 && id > hotIDs, roll < 15:
			list = append(list, a.upsert(id))
		case roll < 35 && mayCascade:
			add("DELETE FROM products WHERE id = %d", id)
		case roll < 55 && mayCascade:
			// The new key is before or after all others, and is never touched again.
			add("UPDATE products SET id = %d WHERE id = %d", pick(random, -stamp, 1e9+stamp), id)
		case roll < 30:
			list = append(list, a.upsert(id))
		case roll < 60:
			add("INSERT INTO tags SELECT %d, id, 'étiquette %[1]d' FROM products WHERE id = %d", stamp, id)
		case roll < 80 && i+1 < len(ids):
			i++
			add("UPDATE tags SET product_id = %d WHERE product_id = %d AND EXISTS (SELECT 1 FROM products WHERE id = %[1]d)", ids[i], id)
		case roll < 88:
			add("UPDATE tags SET label = 'renamed %d' WHERE product_id = %d", stamp, id)
		case roll < 92:
			add("UPDATE tags SET id = id - 1000000000 WHERE product_id = %d", id)
		default:
			add("DELETE FROM tags WHERE product_id = %d AND abs(id) %% 2 = %d", id, roll%2)
		}
	}
	return list
}

func (a *application) upsert(ids ...int64) string {
	var rows []string
	for _, id := range ids {
		stamp := a.stamps.Add(1)
		rows = append(rows, fmt.Sprintf(`(%d, %d, 'O''Brien "kettle" 商品 %d')`, id, stamp, stamp))
	}
	return fmt.Sprintf("INSERT INTO products VALUES %s %s stamp = %s, name = %s",
		strings.Join(rows, ", "), a.orUpdate, fmt.Sprintf(a.proposed, "stamp"), fmt.Sprintf(a.proposed, "name"))
}
