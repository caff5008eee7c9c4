package connector

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestSharesAreEvenAndAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups, members := rapid.IntRange(0, 200).Draw(t, "groups"), append(rapid.SliceOfN(rapid.Bool(), 0, 20).Draw(t, "slots"), true)
		var shares []int
		sum := 0
		for slot, present := range members {
			if present {
				shares = append(shares, fairShare(groups, members, slot))
				sum += shares[len(shares)-1]
			}
		}
		if sum != groups || slices.Max(shares)-slices.Min(shares) > 1 {
			t.Fatalf("%d groups are shared out as %v", groups, shares)
		}
	})
}

func TestAGroupThatAPeerLeavesIsTakenAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(circle)
		mine, left := &seat{circle: c, writer: new(writer)}, &seat{circle: c, writer: new(writer)}
		c.seats = []*seat{mine, left}
		count := func(members ...bool) { c.update(members, c.seats, []bool{false, false}) }
		count(true, true)
		if !mine.claim() || left.claim() {
			t.Fatal("it does not take just its share")
		}
		for _, kept := range []time.Duration{shortestKeep, 2 * shortestKeep} {
			time.Sleep(leftFree)
			if !left.claim() {
				t.Fatal("a group stays free")
			}
			time.Sleep(kept - time.Second)
			if count(true, true); left.yield() {
				t.Fatalf("it is offered again within %s", kept)
			}
			time.Sleep(2 * time.Second)
			if !left.yield() || mine.yield() {
				t.Fatal("it does not go back to just its share")
			}
			count(true, true)
		}
		time.Sleep(leftFree)
		left.claim()
		if count(true, false, true); !left.yield() {
			t.Error("a new peer is offered nothing")
		}
	})
}

func TestAnInstanceWithOtherTasksIsNoPeer(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tables("a", "b", "c", "d")
		some := tableTask("a", "Group=a") + tableTask("b", "Group=b")
		all := some + tableTask("c", "Group=c") + tableTask("d", "Group=d")
		stop := r.start(some)
		r.await("the first to lead", func() bool { return r.task("a").Leading && r.task("b").Leading })
		r.start(all)
		at := r.service.current.Load().site(r.service.current.Load().tasks[0].db)
		r.await("a count in which it is alone", func() bool {
			at.circle.mu.Lock()
			defer at.circle.mu.Unlock()
			return at.circle.counted && at.circle.share == 4
		})
		stop()
		r.exec("INSERT INTO a VALUES (1, 'x')", "INSERT INTO b VALUES (1, 'x')", "INSERT INTO c VALUES (1, 'x')", "INSERT INTO d VALUES (1, 'x')")
		r.await("every group's event", func() bool { return r.sink.changes() == 4 })
		if strings.Contains(r.log.String(), "handing over") {
			r.Errorf("a group was handed over:\n%s", r.log.String())
		}
	}, "postgres", "mysql")
}

func TestASlowQueryLosesItsPlaceAtTheTurnstile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, began := make(turnstile, 1), time.Now()
		slow := gate.enter(context.Background())
		next := gate.enter(context.Background())
		if waited := time.Since(began); waited != turnstileLimit {
			t.Errorf("waited %s", waited)
		}
		if slow(); len(gate) != 1 {
			t.Error("the slow one gave back a place that it had lost")
		}
		next()
	})
}
