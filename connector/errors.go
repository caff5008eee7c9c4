package connector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/state"
)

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

// IsConflict reports whether err means that someone else came first.
func IsConflict(err error) bool {
	return errors.Is(err, errStandby) || errors.Is(err, ErrFileChanged) ||
		errors.Is(err, state.ErrSubscriptionChanged) || errors.Is(err, state.ErrSubscriberID)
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
