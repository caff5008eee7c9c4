package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/sink/webhook"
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
	for _, d := range c.activeSinks() {
		if err := c.checkSink(ctx, d); err != nil && (stateErr == nil || d.identity != c.defaultIndex().Identity()) {
			report.Problems = append(report.Problems, err)
		} else if settings, ok := d.settings.(amqp.Config); ok {
			warnings, _ := amqp.Warnings(ctx, settings) // the broker has just answered
			for _, warning := range warnings {
				report.Warnings = append(report.Warnings, fmt.Errorf("%s %s", d.label, warning))
			}
		}
	}
	return report
}

// activeSinks lists the sinks of the tasks, the services and the brokers, each once.
func (c *Connector) activeSinks() []*destination {
	users := append(allTasks(c.configured()), &task{sinks: c.brokers()})
	for _, service := range c.config.Services {
		users = append(users, &task{sinks: c.sinksOf(service.Sinks)})
	}
	return destinations(users)
}

// checkSink tries a webhook that only services use as each of their users, since it may admit no other.
func (c *Connector) checkSink(ctx context.Context, d *destination) (problems error) {
	settings, ok := d.settings.(webhook.Config)
	if !ok || len(writingTo(d, allTasks(c.configured()))) > 0 {
		return d.check(ctx)
	}
	for _, service := range c.config.Services {
		for _, name := range service.AllowUsers {
			user, err := admit(c.config, Subscription{Service: service.Name, RunAs: name})
			if err == nil && slices.Contains(c.sinksOf(service.Sinks), d) {
				err = webhook.CheckAs(ctx, settings, *user)
			}
			if err != nil {
				problems = errors.Join(problems, fmt.Errorf("%s as %s: %w", d.label, name, err))
			}
		}
	}
	return problems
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
		if t := g.tasks[0]; g.subscription != nil && g.inbox != nil {
			if _, err := admit(c.config, *g.subscription); err != nil {
				problems = append(problems, brokenSubscription(*g.subscription, err))
			}
		} else if g.subscription != nil {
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
