package capture

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tablefeed/tablefeed/internal/database"
)

// An object is a trigger, or on PostgreSQL the function that its triggers call.
type object struct {
	schema, name string
	when         string // MySQL: what stands between the name and the body
	body         string
}

func (o object) is(other object) bool { return o.schema == other.schema && o.name == other.name }

func (p *Plan) objectName(o object) string { return p.sqlName(&table{schema: o.schema, name: o.name}) }

func (p *Plan) drop(o object) string {
	if p.db.Dialect == database.Postgres {
		// This finds the triggers on renamed tables and on new partitions too.
		return "DROP FUNCTION IF EXISTS " + p.objectName(o) + "() CASCADE"
	}
	return "DROP TRIGGER IF EXISTS " + p.objectName(o)
}

// A script is SQL that both Apply and the database's own client can run.
type script struct {
	client           string // the command that runs it
	opening, closing string // for the client alone
	delimiter        string
	statements       []string
	objects          []object // that it creates
}

func (s *script) add(format string, args ...any) {
	s.statements = append(s.statements, fmt.Sprintf(format, args...))
}

func (s script) text(notes []string) string {
	var b strings.Builder
	b.WriteString("-- Written by tablefeed init. Run it with: " + s.client + " < FILE\n")
	for _, note := range notes {
		if rest, item := strings.CutPrefix(note, "* "); item {
			b.WriteString(Wrap(rest, "-- * ", "--   "))
		} else {
			b.WriteString("--\n" + Wrap(note, "-- ", "-- "))
		}
	}
	b.WriteString("\n" + s.opening + "\n")
	for _, statement := range s.statements {
		b.WriteString("\n" + statement + s.delimiter + "\n")
	}
	if s.closing != "" {
		b.WriteString("\n" + s.closing + "\n")
	}
	return b.String()
}

const lineWidth = 88

// Wrap breaks text into lines, with one prefix for the first and one for the rest.
func Wrap(text, first, rest string) string {
	return fill(strings.Fields(text), first, rest) + "\n"
}

// fill puts as many words on each line as fit.
func fill(words []string, first, rest string) string {
	lines := []string{first + words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; len(*last)+len(word) < lineWidth {
			*last += " " + word
		} else {
			lines = append(lines, rest+word)
		}
	}
	return strings.Join(lines, "\n")
}

func indent(lines ...string) string {
	return "  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}

func (p *Plan) eventColumns(counterType string) string {
	columns := each(p.events.columns, func(c column) string { return strings.TrimSpace(p.quote(c.name) + " " + c.dataType) })
	return indent(strings.Join(slices.Insert(columns, 0, p.quote(p.counter)+" "+counterType), ",\n"))
}

// patiently tries again after a lock was not granted. In the pauses, the writes
// that queued behind the attempt go through.
func patiently(ctx context.Context, attempt func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if err != nil && database.Classify(err) != database.Contention {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxTries(3), backoff.WithMaxElapsedTime(4*time.Second))
	return err
}

// applyAtOnce installs in one transaction.
func (p *Plan) applyAtOnce(ctx context.Context) error {
	return patiently(ctx, func() error {
		tx, err := p.db.BeginWrite(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		for _, statement := range p.flavour.install(p).statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return tx.Commit()
	})
}
