// Package connector turns a configuration file into a running service: it wires
// tasks to their databases and sinks, schedules them, and answers the commands.
package connector

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
)

// A Connector is a loaded configuration. It connects only when it is used.
type Connector struct {
	log    *slog.Logger
	config *config.Config
	tasks  []*task
	groups []*group
	pools  map[pool]*database.DB
	sinks  map[string]*destination // by identity

	stateTarget database.Target
	stateMu     sync.Mutex
	stateStore  *state.Store
}

// A pool is the connections that tasks with the same settings share.
type pool struct {
	target  database.Target
	options database.Options
}

// A UsageError is a fault in what the user asked for or configured, which no
// retry would mend.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

func usagef(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }

// IsUsage reports whether err is a fault in the usage or the configuration.
func IsUsage(err error) bool {
	_, usage := errors.AsType[*UsageError](err)
	_, setting := errors.AsType[*fetchtask.TaskError](err)
	return usage || setting
}

// Load reads the configuration and its templates. Its error lists every problem
// that can be found without connecting.
func Load(path string, log *slog.Logger) (*Connector, error) {
	c, problems := load(path, log)
	if len(problems) > 0 {
		c.Close()
		return nil, &UsageError{errors.Join(problems...)}
	}
	return c, nil
}

// Browse is Load for Search and for looking at dead letters, which need no
// database password and no template, and matter most while one is being mended.
func Browse(path string, log *slog.Logger) (*Connector, error) {
	c, problems := load(path, log)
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
func load(path string, log *slog.Logger) (c *Connector, problems []error) {
	c = &Connector{log: log, pools: make(map[pool]*database.DB), sinks: make(map[string]*destination)}
	var err error
	c.config, err = config.Load(path, sinkSettings())
	problems = flatten(err)
	if c.config == nil {
		return c, problems
	}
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
	return c, distinct(append(problems, c.bareKeyClashes()...))
}

// distinct reports once what is wrong with a connection or template that tasks share.
func distinct(problems []error) []error {
	seen := make(map[string]bool)
	return slices.DeleteFunc(problems, func(problem error) bool {
		e, ok := errors.AsType[*fetchtask.TaskError](problem)
		if !ok || e.Setting != "ConnectionString" && e.Setting != "Template" {
			return false
		}
		again := seen[e.Err.Error()]
		seen[e.Err.Error()] = true
		return again
	})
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

// flatten returns the single errors that err is made of.
func flatten(err error) (list []error) {
	switch err := err.(type) { //nolint:errorlint // a wrapped list is one error
	case nil:
	case config.Problems:
		for _, problem := range err {
			list = append(list, problem)
		}
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			list = append(list, flatten(part)...)
		}
	default:
		list = append(list, err)
	}
	return list
}

// Close releases the sinks and the connections.
func (c *Connector) Close() {
	for _, sink := range c.sinks {
		sink.close()
	}
	for _, db := range c.pools {
		_ = db.Close()
	}
}

func (c *Connector) connect(target database.Target, options database.Options) (*database.DB, error) {
	key := pool{target, options}
	if db, ok := c.pools[key]; ok {
		return db, nil
	}
	db, err := database.Open(target, options)
	if err == nil {
		c.pools[key] = db
	}
	return db, err
}

// selectTasks returns the task of this name, or for no name all tasks.
func (c *Connector) selectTasks(name string) ([]*task, error) {
	if name == "" {
		return c.tasks, nil
	}
	if t := findTask(c.tasks, name); t != nil {
		return []*task{t}, nil
	}
	return nil, usagef("there is no task %q in %s (found %s)", name, c.config.Path, strings.Join(taskNames(c.tasks), ", "))
}
