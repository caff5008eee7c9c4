package connector

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// configured lists the groups of the configuration file.
func (c *Connector) configured() []*group { return slices.Concat(c.groups, c.inboxes) }

// roster lists all groups, with new ones for the subscriptions. Problems are
// those of the subscriptions that no longer fit the configuration, by name.
func (c *Connector) roster(ctx context.Context) (groups []*group, problems map[string]error, err error) {
	all, err := c.Subscriptions(ctx)
	groups, problems = c.configured(), make(map[string]error)
	for _, s := range all {
		if s.Deleted {
			continue
		}
		if g, problem := c.subscriptionGroup(s); problem != nil {
			problems[s.Name] = brokenSubscription(s, problem)
		} else {
			groups = append(groups, g)
		}
	}
	return groups, problems, err
}

func brokenSubscription(s Subscription, problem error) error {
	return &UsageError{fmt.Errorf("subscription %s: %w", s.Name, problem)}
}

func (c *Connector) groupOf(t *task) *group {
	return c.groups[slices.IndexFunc(c.groups, func(g *group) bool { return findTask(g.tasks, t.Name) != nil })]
}

// syncTasks returns the named sync task, or all of them, checked.
func (c *Connector) syncTasks(ctx context.Context, command, name string) ([]*task, error) {
	tasks, err := selectTasks(c.tasks, name)
	if err != nil {
		return nil, err
	}
	if tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !t.isSync() }); len(tasks) == 0 {
		return nil, usagef("%s needs a task with EventTableType=sync, whose DocumentSQL says what the index should hold; tablefeed init writes one", command)
	}
	for _, g := range c.groups {
		// A task that shares the index decides which references are whose.
		if slices.ContainsFunc(destinations(tasks), func(d *destination) bool { return len(writingTo(d, g.tasks)) > 0 }) {
			if err := c.awaitDatabase(ctx, g.tasks[0].db.Target.Identity(), false, true); err != nil {
				return nil, err
			}
		}
	}
	return tasks, ctx.Err()
}

func allTasks(groups []*group) (tasks []*task) {
	for _, g := range groups {
		tasks = append(tasks, g.tasks...)
	}
	return tasks
}

// selectTasks returns the task of this name, or for no name all tasks.
func selectTasks(tasks []*task, name string) ([]*task, error) {
	if name == "" {
		return tasks, nil
	}
	if t := findTask(tasks, name); t != nil {
		return []*task{t}, nil
	}
	return nil, usagef("there is no task %q (found %s)", name, strings.Join(taskNames(tasks), ", "))
}

func scheduled(tasks []*task) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.Unscheduled })
}

func findTask(tasks []*task, name string) *task {
	if at := slices.IndexFunc(tasks, func(t *task) bool { return strings.EqualFold(t.Name, name) }); at >= 0 {
		return tasks[at]
	}
	return nil
}

func taskNames(tasks []*task) []string {
	names := make([]string, len(tasks))
	for i, t := range tasks {
		names[i] = t.Name
	}
	return names
}
