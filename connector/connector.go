// Package connector turns a configuration file into a running service: it wires
// tasks to their databases and sinks, schedules them, and answers the commands.
package connector

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
)

// A Connector is a loaded configuration. It connects only when it is used.
type Connector struct {
	*resources
	config      *config.Config
	stateTarget database.Target
	tasks       []*task                 // the fetch tasks
	groups      []*group                // of those
	inboxes     []*group                // that read queues
	sinks       map[string]*destination // by section
}

// Load reads the configuration and its templates. Its error lists every problem
// that can be found without connecting.
func Load(path string, log *slog.Logger) (*Connector, error) {
	c, problems := load(path, newResources(log))
	if len(problems) > 0 {
		c.Close()
		return nil, &UsageError{errors.Join(problems...)}
	}
	return c, nil
}

// Browse is Load for Search and for looking at dead letters, which need no
// database password and no template, and matter most while one is being mended.
func Browse(path string, log *slog.Logger) (*Connector, error) {
	c, problems := load(path, newResources(log))
	ofOneTask := func(problem error) bool {
		p, ok := errors.AsType[config.Problem](problem)
		return IsUsage(problem) || ok && slices.Contains([]string{"ConnectionString", "Template", "Password", "APIKey", "URL", "Headers", "BearerToken", "SigningSecret"}, p.Key)
	}
	if slices.ContainsFunc(problems, func(problem error) bool { return !ofOneTask(problem) }) {
		c.Close()
		return nil, &UsageError{errors.Join(problems...)}
	}
	return c, nil
}

// load returns a connector with those tasks that have no problem.
func load(path string, r *resources) (*Connector, []error) {
	settings, err := config.Load(path, sinkSettings())
	c, problems := assemble(settings, r)
	return c, append(flatten(err), problems...)
}

func assemble(settings *config.Config, r *resources) (c *Connector, problems []error) {
	c = &Connector{resources: r, config: settings, sinks: make(map[string]*destination)}
	if c.config == nil {
		return c, nil
	}
	c.rights.CompareAndSwap(nil, settings)
	c.addSinks()
	if err := c.locateState(); err != nil {
		problems = append(problems, err)
	}
	for _, settings := range c.config.Tasks {
		t, err := c.newTask(settings)
		if problems = append(problems, flatten(err)...); t != nil {
			c.tasks = append(c.tasks, t)
		}
	}
	problems = append(problems, c.formGroups()...)
	for _, d := range c.brokers() {
		g, err := c.documentGroup(d)
		if problems = append(problems, flatten(err)...); g != nil {
			c.inboxes = append(c.inboxes, g)
		}
	}
	hub, err := c.hubGroup()
	if problems = append(problems, flatten(err)...); hub != nil {
		c.inboxes = append(c.inboxes, hub)
	}
	return c, distinct(append(problems, c.bareKeyClashes()...))
}

// TaskNames lists the tasks of a configuration file, as far as it can be read.
func TaskNames(path string) (names []string) {
	if loaded, _ := config.Load(path, sinkSettings()); loaded != nil {
		for _, t := range loaded.Tasks {
			names = append(names, t.Name)
		}
	}
	return names
}

// Settings reads [Connector], whatever is wrong with the other sections. Beside
// an error it returns what could be read.
func Settings(path string) (config.Connector, error) {
	loaded, err := config.Load(path, sinkSettings())
	if loaded == nil {
		return config.Connector{}, &UsageError{err}
	}
	for _, problem := range flatten(err) {
		if p, ok := errors.AsType[config.Problem](problem); ok && strings.EqualFold(p.Section, "Connector") && p.Key != "StateConnectionString" {
			return loaded.Connector, &UsageError{p}
		}
	}
	return loaded.Connector, nil
}

// Settings returns [Connector].
func (c *Connector) Settings() config.Connector { return c.config.Connector }
