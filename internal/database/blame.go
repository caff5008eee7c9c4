package database

import (
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/fetchtask"
)

// Blame attributes an error from running a setting's statement: to the setting,
// to the connection string, or to an outage. It passes nil through.
func (db *DB) Blame(section, setting string, err error) error {
	switch fault := Classify(err); {
	case err == nil:
		return nil
	case fault == Rejected:
		err = fmt.Errorf("the database rejects it: %w; correct the statement, or grant what it needs", err)
	case fault != Denied:
		return fmt.Errorf("%s: %w", db.Dialect.Name, err)
	case db.Dialect != SQLite:
		setting, err = "ConnectionString", fmt.Errorf("%w; check the user, the password and the database's name", err)
	case strings.Contains(err.Error(), db.Target.String()):
		setting = "ConnectionString"
	default: // the file opened, but holds something else
		setting, err = "ConnectionString", fmt.Errorf("%s: %w; check its path", db.Target, err)
	}
	return &fetchtask.TaskError{Task: section, Setting: setting, Err: err}
}
