package capture

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestTriggersNotifyTheConfiguredChannel(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.exec("CREATE TABLE products (id integer PRIMARY KEY)")
		plan, err := r.inspect(r.URL, "products")
		r.must(err)
		if err = plan.Notify(); r.Server != "postgres" {
			if _, refused := errors.AsType[Refusal](err); !refused {
				t.Errorf("got %v, want a refusal", err)
			}
			return
		}
		r.must(errors.Join(err, plan.Apply(t.Context())))
		_, rest, _ := strings.Cut(plan.Config(Connection{}), "NotifyChannel=")
		channel, _, _ := strings.Cut(rest, "\n")

		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		err = plan.db.Listen(ctx, []string{channel}, func() { r.exec("INSERT INTO products VALUES (1)") }, func(string) { cancel() })
		if !errors.Is(err, context.Canceled) {
			t.Errorf("no notification on %q: %v", channel, err)
		}
	})
}
