package connector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
)

// Reloaded names the tasks that a reload has touched.
type Reloaded struct {
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Removed []string `json:"removed"`
}

// Reload reads the file again, and restarts what has changed. If that does not
// pass its checks, the old configuration goes on, and the error says why.
func (s *Service) Reload(ctx context.Context) (result Reloaded, err error) {
	if stopped := s.do(ctx, func(run context.Context) { result, err = s.reload(run) }); stopped != nil {
		return Reloaded{}, stopped
	}
	if s.reloadErr.Store(&err); err != nil {
		s.log.Error("not reloaded; the old configuration goes on", "error", err)
	} else {
		s.log.Info("reloaded", "added", result.Added, "changed", result.Changed, "removed", result.Removed)
	}
	return result, err
}

// ReloadError says why the file, when it was last read, could not be put in force.
func (s *Service) ReloadError() error {
	if err := s.reloadErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Service) reload(ctx context.Context) (Reloaded, error) {
	old := s.current.Load()
	next, err := old.again()
	if err != nil {
		return Reloaded{}, err
	}
	selected := scheduled(allTasks(next.configured()))
	if s.options.Task != "" {
		selected = slices.DeleteFunc(selected, func(t *task) bool { return !strings.EqualFold(t.Name, s.options.Task) })
	}
	if len(selected) == 0 && len(next.config.Brokers) == 0 {
		return Reloaded{}, usagef("it leaves no task to run; pause the task instead, or stop tablefeed")
	}
	// A crew that has stopped for good gets another chance.
	fresh := slices.DeleteFunc(next.configured(), s.keeps)
	if err := next.vetGroups(ctx, fresh, old); err != nil {
		return Reloaded{}, err
	}

	result := compareTasks(allTasks(s.configured), allTasks(next.configured()))
	leaving := s.dismiss(func(g *group) bool {
		if g.subscription == nil {
			return !slices.ContainsFunc(next.configured(), g.same) || slices.ContainsFunc(fresh, g.same)
		}
		now, err := next.subscriptionGroup(*g.subscription)
		return err != nil || !g.same(now)
	})
	for _, c := range leaving {
		<-c.done
	}
	next.closeOthers()
	s.adopt(next)
	s.current.Store(next)
	s.configured = next.configured()
	s.startGroups(ctx, next, fresh, selected, true, leaving...)
	s.board.keepOnly(s.configured)
	s.followSubscriptions(ctx)
	return result, nil
}

// again loads the file anew, with the same resources.
func (c *Connector) again() (*Connector, error) {
	next, problems := load(c.config.Path, c.resources)
	if len(problems) > 0 {
		return nil, &UsageError{errors.Join(problems...)}
	}
	was, is := c.config.Connector, next.config.Connector
	was.Schedule, was.RunAsUser = is.Schedule, is.RunAsUser
	if !reflect.DeepEqual(was, is) {
		return nil, usagef("in [Connector], only Schedule and RunAsUser can change while tablefeed runs; undo the other change, or restart it")
	}
	return next, nil
}

// vetGroups checks groups that are about to start, and those of their sinks that are new.
func (c *Connector) vetGroups(ctx context.Context, groups []*group, old *Connector) error {
	tasks := allTasks(groups)
	concerned := slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool {
		return !slices.ContainsFunc(tasks, func(other *task) bool { return other.db != nil && other.db.Target.Identity() == t.db.Target.Identity() })
	})
	problems := []error{inspect(ctx, concerned).err()}
	for _, d := range destinations(tasks) {
		if !slices.Contains(slices.Collect(maps.Values(old.sinks)), d) {
			problems = append(problems, d.check(ctx))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return &UsageError{err}
	}
	return nil
}

// closeOthers closes the sinks that the configuration no longer has.
func (c *Connector) closeOthers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	inUse := slices.Collect(maps.Values(c.sinks))
	c.known = slices.DeleteFunc(c.known, func(d *destination) bool {
		if !slices.Contains(inUse, d) {
			d.close()
			return true
		}
		return false
	})
}

// adopt takes from a newly read file what needs no restart: who may call which
// service, and what new subscriptions can use.
func (s *Service) adopt(next *Connector) {
	s.latest.Store(next)
	next.rights.Store(next.config)
	maps.DeleteFunc(s.revisions, func(name string, _ int64) bool {
		return !slices.ContainsFunc(s.crews, func(c *crew) bool { return c.active() && c.group.runs(name) })
	})
}

func (s *Service) runs(g *group) bool {
	return slices.ContainsFunc(s.crews, func(c *crew) bool { return c.active() && !c.stuck.Load() && c.group.same(g) })
}

func (s *Service) hasRunItsCycles(g *group) bool {
	endless := func(t *task) bool { return t.Schedule.Cycles() == 0 && !t.Unscheduled }
	return slices.ContainsFunc(s.configured, g.same) && !slices.ContainsFunc(g.tasks, endless)
}

func (g *group) same(other *group) bool {
	return (g.subscription == nil) == (other.subscription == nil) && slices.EqualFunc(g.tasks, other.tasks, (*task).same)
}

func (t *task) same(other *task) bool {
	return reflect.DeepEqual(t.Task, other.Task) && t.origin == other.origin && slices.Equal(t.sinks, other.sinks) &&
		(t.recipe == nil) == (other.recipe == nil) && (t.recipe == nil || bytes.Equal(t.recipe.Sum(nil), other.recipe.Sum(nil)))
}

func compareTasks(before, after []*task) Reloaded {
	r := Reloaded{[]string{}, []string{}, []string{}}
	for _, t := range after {
		if was := findTask(before, t.Name); was == nil {
			r.Added = append(r.Added, t.Name)
		} else if !was.same(t) {
			r.Changed = append(r.Changed, t.Name)
		}
	}
	for _, t := range before {
		if findTask(after, t.Name) == nil {
			r.Removed = append(r.Removed, t.Name)
		}
	}
	return r
}

// A fileWatch notices that the configuration has been saved.
type fileWatch struct {
	seen, handled string
	complaint     *error // the latest that it gave as ReloadError
}

// saved is true once for each change, when it has been the same for two calls.
func (w *fileWatch) saved(settings *config.Config) bool {
	var stamp strings.Builder
	for _, path := range append([]string{settings.Path}, settings.Files...) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprint(&stamp, info.ModTime().UnixNano(), " ", info.Size(), " ")
		}
	}
	steady := w.seen == stamp.String()
	if w.seen = stamp.String(); !steady || w.handled == w.seen {
		return false
	}
	w.handled = w.seen
	return true
}

// reroutes reports whether g is an event subscription whose service now has other sinks.
func (c *Connector) reroutes(g *group) bool {
	if g.subscription == nil || g.inbox == nil {
		return false
	}
	now, err := c.subscriptionGroup(*g.subscription)
	return err == nil && !slices.Equal(now.tasks[0].sinks, g.tasks[0].sinks)
}

// followFile puts a saved [EventHub], [Services] and [Users] in force. Tasks wait
// for a reload, since a statement that deletes rows may be saved half-written.
func (s *Service) followFile(ctx context.Context) {
	latest := s.latest.Load()
	if !s.file.saved(latest.config) {
		return
	}
	next, err := latest.again()
	if err != nil {
		s.file.complaint = &err
		s.reloadErr.Store(&err)
		s.log.Error("the configuration file has changed, but cannot be used; the old settings go on", "error", err)
		return
	}
	// A reload may have refused this very file, since it checks more.
	s.reloadErr.CompareAndSwap(s.file.complaint, nil)
	s.dismiss(next.reroutes) // and followSubscriptions starts them anew
	s.adopt(next)
	hub, _ := next.hub()
	if hub != nil && s.runs(hub) || s.options.Task != "" && (hub == nil || !strings.EqualFold(s.options.Task, hub.name())) {
		return
	}
	leaving := s.dismiss((*group).isHub)
	for _, c := range leaving {
		if hub == nil {
			s.board.forget(c.group.name())
		}
	}
	if s.configured = slices.DeleteFunc(s.configured, (*group).isHub); hub != nil {
		s.log.Info("[EventHub] has changed", "types", hub.inbox.hub.Types())
		s.configured = append(s.configured, hub)
		s.startGroups(ctx, next, []*group{hub}, hub.tasks, true, leaving...)
	}
}
