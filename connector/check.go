package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

// A Report is everything that Check found.
type Report struct {
	Tasks    int // that could be loaded
	Problems []error
	Warnings []error
	Notes    []error // on what the file has that means nothing here
}

// Check tests the configuration, the templates, the statements and every
// connection. It changes nothing.
func Check(ctx context.Context, path string, log *slog.Logger) Report {
	c, problems := load(path, newResources(log))
	defer c.Close()
	found := inspect(ctx, c.tasks)
	report := Report{Tasks: len(c.tasks), Problems: slices.Concat(problems, found.problems, found.outages), Warnings: c.referenceWarnings()}
	for _, t := range c.tasks {
		report.Warnings = append(report.Warnings, t.facts.Warnings...)
	}
	if c.config == nil {
		return report
	}
	for _, note := range c.config.Notes {
		report.Notes = append(report.Notes, errors.New(note))
	}
	stateErr := c.checkState(ctx)
	report.Problems = append(report.Problems, flatten(stateErr)...)
	if stateErr == nil {
		report.Problems = append(report.Problems, c.checkSubscriptions(ctx)...)
	}
	sinks := destinations(allTasks(c.configured()))
	for _, d := range c.brokers() {
		if !slices.Contains(sinks, d) {
			sinks = append(sinks, d)
		}
	}
	for _, d := range sinks {
		if err := d.check(ctx); err != nil && (stateErr == nil || d.identity != c.defaultIndex().Identity()) {
			report.Problems = append(report.Problems, err)
		}
	}
	return report
}

func (c *Connector) checkSubscriptions(ctx context.Context) (problems []error) {
	if len(c.config.Brokers) == 0 { // and so no state need be opened
		return nil
	}
	groups, broken, err := c.roster(ctx)
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		problems = append(problems, broken[name])
	}
	for _, g := range groups {
		if t := g.tasks[0]; g.subscription != nil && t.db != nil {
			if err := inspect(ctx, g.tasks).err(); err != nil {
				problems = append(problems, brokenSubscription(*g.subscription, err))
			} else if err := c.checkRivals(ctx, t, nil); err != nil {
				problems = append(problems, brokenSubscription(*g.subscription, err))
			}
		}
	}
	return append(problems, flatten(err)...)
}

func (c *Connector) checkState(ctx context.Context) error {
	if c.stateTarget.Dialect == nil || c.stateDirectory() == "" {
		return nil // loading has reported it
	}
	if err := c.checkStateDirectory(); err != nil {
		return err
	}
	if c.config.Connector.StateConnectionString == "" {
		_, err := c.existingState(ctx)
		return err
	}
	// Opening the store would create its tables.
	db, err := c.connect(c.stateTarget, stateOptions)
	if err == nil && c.stateTarget.Dialect != database.SQLite {
		err = db.PingContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("[Connector] StateConnectionString: %w", err)
	}
	return nil
}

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
