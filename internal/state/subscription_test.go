package state

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestSubscriptionsSurviveExactlyAndAreReadable(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		if db.Server == "mysql" || db.Server == "mariadb" {
			db.Exec(t, "ALTER DATABASE "+db.Name+" CHARACTER SET latin1")
		}
		s := open(t, db.URL)
		full := Subscription{Keys: []string{`a,"b"`, "", "😀"}, Durable: true, Deleted: true, Expiry: time.Hour + 1, Created: time.Unix(1, 1).UTC()}
		for i, text := range full.texts() {
			*text = fmt.Sprint("Z", i, " 商品😀 '\\?$1\r\n ")
		}
		full.SQL += strings.Repeat("'", 200<<10)
		want := []Subscription{{Name: "007", Queue: "1.0"}, {Name: "a"}, {Name: "a "}, {Name: "B", Keys: []string{}}, full, {Name: "á"}}
		for i := len(want) - 1; i >= 0; i-- {
			must(t, s.SaveSubscription(t.Context(), &want[i]))
		}
		got, err := s.Subscriptions(t.Context())
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" || got[0].Created.IsZero() {
			t.Errorf("%.2000s", diff)
		}
		var row [5]string
		must(t, db.DB.QueryRowContext(t.Context(), `SELECT name, select_sql, queue, topic, document FROM tablefeed_subscriptions WHERE deleted = 1`).
			Scan(&row[0], &row[1], &row[2], &row[3], &row[4]))
		if row != [5]string{full.Name, full.SQL, full.Queue, full.Topic, full.Document} {
			t.Errorf("a SQL prompt shows %.40q", row)
		}
		for _, bad := range []Subscription{{Name: "n\x00"}, {Name: "n", Keys: []string{"\xff"}}, {Name: "n", SQL: strings.Repeat("x", 1<<20)}} {
			if err := s.SaveSubscription(t.Context(), &bad); err == nil || bad.Revision != 0 {
				t.Errorf("%.20q was saved", bad.Name+bad.SQL)
			}
		}
	})
}

func TestSubscriptionsAreSavedByRevisionAndSubscriberID(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		save := func(sub *Subscription, want error) {
			t.Helper()
			before := *sub
			err := s.SaveSubscription(t.Context(), sub)
			if !errors.Is(err, want) || (err != nil) != cmp.Equal(before, *sub) {
				t.Fatalf("%+v became %+v with %v, want %v", before, sub, err, want)
			}
		}
		first := &Subscription{Name: "Orders", SubscriberID: "id"}
		save(first, nil)
		stale := *first
		save(first, nil)
		save(&stale, ErrSubscriptionChanged)
		save(&Subscription{Name: "ORDERS"}, ErrSubscriptionChanged)
		save(&Subscription{Name: "unknown", Revision: 1}, ErrSubscriptionChanged)

		second := &Subscription{Name: "second", SubscriberID: "id"}
		save(second, ErrSubscriberID)
		save(&Subscription{Name: "third", SubscriberID: "ID"}, nil)
		first.Deleted = true
		save(first, nil)
		save(second, nil)
		first.Deleted = false
		save(first, ErrSubscriberID)
	})
}
