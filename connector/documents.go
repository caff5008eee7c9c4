package connector

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tablefeed/tablefeed/internal/config"
)

// BrokerDocuments is what the Documents tab shows of one broker.
type BrokerDocuments = config.BrokerDocuments

// ErrFileChanged refuses a save over somebody else's edit.
var ErrFileChanged = config.ErrChanged

// Documents describes each broker as the configuration is on disk now.
func (c *Connector) Documents() ([]BrokerDocuments, error) {
	all, err := config.ReadDocuments(c.config.Path, sinkSettings())
	if err != nil {
		return nil, &UsageError{err}
	}
	return all, nil
}

// SaveDocuments writes a broker's UseDefaultQueue and Documents to the configuration,
// and reloads. After an error the files are as they were. The error is ErrFileChanged
// for an old Revision, and a UsageError for an edit that cannot be put in force.
func (s *Service) SaveDocuments(ctx context.Context, want BrokerDocuments) (result Reloaded, err error) {
	if stopped := s.do(ctx, func(run context.Context) { result, err = s.saveDocuments(run, want) }); stopped != nil {
		return Reloaded{}, stopped
	}
	if err == nil {
		s.reloadErr.Store(nil)
		s.log.Info("documents saved", "broker", want.Broker, "added", result.Added, "changed", result.Changed, "removed", result.Removed)
	}
	return result, err
}

func (s *Service) saveDocuments(ctx context.Context, want BrokerDocuments) (Reloaded, error) {
	old := s.current.Load()
	draft, err := config.EditDocuments(old.config.Path, sinkSettings(), want)
	if errors.Is(err, ErrFileChanged) {
		return Reloaded{}, err
	} else if err != nil {
		return Reloaded{}, &UsageError{err}
	}

	// The draft is checked before it is written, so that a crash leaves no file that cannot start.
	next, problems := assemble(draft.Config, old.resources)
	if len(problems) == 0 {
		problems = s.strandedBy(next)
	}
	if len(problems) > 0 {
		return Reloaded{}, &UsageError{errors.Join(problems...)}
	}
	if err := next.vetGroups(ctx, slices.DeleteFunc(next.configured(), s.keeps), old); err != nil {
		return Reloaded{}, err
	}
	if err := draft.Save(); errors.Is(err, fs.ErrPermission) {
		return Reloaded{}, &UsageError{err}
	} else if err != nil {
		return Reloaded{}, err
	}
	result, err := s.reload(ctx)
	if err != nil {
		if stuck := draft.Undo(); stuck != nil {
			err = fmt.Errorf("%w; the edit is still in the file: %w", err, stuck)
		}
	}
	return result, err
}

// keeps reports whether a reload leaves the group alone.
func (s *Service) keeps(g *group) bool { return s.runs(g) || s.hasRunItsCycles(g) }

// strandedBy names the running subscriptions that could not go on under next.
func (s *Service) strandedBy(next *Connector) (problems []error) {
	for _, c := range s.crews {
		if sub := c.group.subscription; sub != nil && c.active() {
			if _, err := next.subscriptionGroup(*sub); err != nil {
				problems = append(problems, fmt.Errorf("the subscription %s would stop: %w", sub.Name, err))
			}
		}
	}
	return problems
}
