package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// An inspection is what the databases say of some tasks.
type inspection struct {
	problems []error // in the settings
	outages  []error // which may pass
}

// err is for commands that do not wait for an outage to pass.
func (i inspection) err() error {
	if err := errors.Join(slices.Concat(i.problems, i.outages)...); err != nil {
		return &UsageError{err}
	}
	return nil
}

// inspect checks each task against its database, and notes the facts on it. A
// connection that fails is reported once.
func inspect(ctx context.Context, tasks []*task) (found inspection) {
	unusable := make(map[database.Target]bool)
	for _, t := range tasks {
		if unusable[t.db.Target] {
			continue
		}
		for _, err := range flatten(t.check(ctx)) {
			if unusable[t.db.Target] = ofConnection(err); IsUsage(err) {
				found.problems = append(found.problems, err)
			} else {
				found.outages = append(found.outages, fmt.Errorf("[%s] ConnectionString: %w; check the host and the port, and that the server is running", t.Name, err))
			}
		}
	}
	found.problems = distinct(append(found.problems, sharedRowClashes(ctx, tasks)...))
	return found
}

// ofConnection reports whether other tasks on the same connection would meet err too.
func ofConnection(err error) bool {
	setting, ok := errors.AsType[*fetchtask.TaskError](err)
	return err != nil && (!ok || setting.Setting == "ConnectionString")
}

// awaitDatabase returns once the tasks of one database have passed inspection.
func (c *Connector) awaitDatabase(ctx context.Context, identity string, inspected, once bool) error {
	tasks := slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool { return t.db.Target.Identity() != identity })
	for outage := newOutage(); !inspected; {
		found := inspect(ctx, tasks)
		err := errors.Join(found.outages...)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // a stop is no failure
		case len(found.problems) > 0:
			return &UsageError{errors.Join(found.problems...)}
		case err == nil:
			inspected = true
			continue
		}
		pause := outage.fail(time.Now())
		if once && outage.lasted(giveUpAfter) {
			// A server that never answered is most likely a wrong address.
			return &UsageError{err}
		}
		outage.report(c.log, "waiting for the database", err)
		sleep(ctx, pause)
	}
	for _, t := range tasks {
		for _, warning := range t.facts.Warnings {
			c.log.Warn(warning.Error())
		}
	}
	return nil
}
