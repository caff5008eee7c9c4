package capture

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// A step is a statement that commits by itself, and the one that undoes it.
type step struct{ do, undo string }

// A leftOver is an error after which not everything could be undone.
type leftOver struct{ cause, undo error }

func (e *leftOver) Error() string {
	return fmt.Sprintf("%v; undoing the steps before it stopped too (%v). The application can still write: run init --apply again, or uninstall.sql", e.cause, e.undo)
}

// applyInSteps installs on MySQL, where DDL cannot be rolled back.
func (p *Plan) applyInSteps(ctx context.Context) error {
	steps, err := p.mysqlSteps(ctx)
	if err != nil {
		return err
	}
	// A statement that is cut off may or may not have happened, so an interrupt waits for it.
	steady := context.WithoutCancel(ctx)
	for i, s := range steps {
		err := ctx.Err()
		if err == nil {
			err = p.mysqlExec(steady, s.do)
		}
		if err == nil {
			continue
		}
		// Stopping at the first error keeps the event table as long as a trigger needs it.
		for _, done := range slices.Backward(steps[:i]) {
			if undoErr := p.mysqlExec(steady, done.undo); undoErr != nil {
				return &leftOver{err, undoErr}
			}
		}
		return err
	}
	return nil
}

func (p *Plan) mysqlExec(ctx context.Context, statement string) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, mysqlSession); err != nil {
		return err
	}
	return patiently(ctx, func() error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	})
}

// mysqlSteps leaves alone what is already right. While it replaces a trigger, a
// copy stands in, so that no write goes unseen.
func (p *Plan) mysqlSteps(ctx context.Context) (steps []step, err error) {
	var exists sql.NullString
	if err := p.db.QueryRowContext(ctx, "SELECT MAX(TABLE_NAME) FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?",
		p.events.schema, p.events.name).Scan(&exists); err != nil {
		return nil, err
	}
	if !exists.Valid {
		steps = append(steps, step{p.mysqlCreateTable(), "DROP TABLE " + p.sqlName(p.events)})
	}
	installed, err := p.installed(ctx)
	if err != nil {
		return nil, err
	}
	create := func(o object) step { return step{p.mysqlCreate(o), p.drop(o)} }
	drop := func(o object) step { return step{p.drop(o), p.mysqlCreate(o)} }
	var replacements []step
	for _, o := range p.mysqlTriggers() {
		i := slices.IndexFunc(installed, o.is)
		if i < 0 {
			steps = append(steps, create(o))
		} else if installed[i].body != o.body {
			standIn := o
			standIn.name = "tablefeed_stand_in_" + digest(o.name)
			// The old body may name a column that is gone, and so could not be made again.
			// Replacements therefore come last, and undoing leaves the new body.
			replacements = append(replacements, create(standIn), drop(o), create(o), drop(standIn))
		}
	}
	return append(steps, replacements...), nil
}
