// Package capture reads a schema and writes what it takes to follow a table: an
// event table, the triggers that fill it, and the configuration that drains it.
package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A Refusal is a fault in the request or the schema. Its text gives the remedy.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// A Plan says how one table and its sub-tables are followed. It depends on the
// schema alone, and not on whether it has been installed.
type Plan struct {
	db      *database.DB
	flavour flavour
	home    string // the schema that unqualified names mean
	user    string // as GRANT wants it

	tables  []*table // every table that has been read
	nodes   []*node  // the root first, and each node after its parent
	events  *table
	counter string   // the event table's own key
	gaps    []string // cascades that no trigger covers
	channel string   // that the triggers notify, if any
}

// A flavour is what differs between databases.
type flavour struct {
	catalog catalog
	// keyType is the type under which the event table stores a key column. It is
	// wider than the column, which may then grow without an effect on writes.
	keyType   func(column) string
	install   func(*Plan) script
	uninstall func(*Plan) script
	// grants returns the statements that give the user what installing needs.
	grants func(*Plan, context.Context) ([]string, error)
	apply  func(*Plan, context.Context) error
	limits func(*Plan) []string
}

func flavourOf(d *database.Dialect) flavour {
	switch d {
	case database.Postgres:
		return flavour{postgresCatalog, postgresKeyType, (*Plan).postgresInstall, (*Plan).postgresUninstall, (*Plan).postgresGrants, (*Plan).applyAtOnce, (*Plan).postgresLimits}
	case database.MySQL:
		return flavour{mysqlCatalog, mysqlKeyType, (*Plan).mysqlInstall, (*Plan).mysqlUninstall, (*Plan).mysqlGrants, (*Plan).applyInSteps, (*Plan).mysqlLimits}
	}
	return flavour{sqliteCatalog, sqliteKeyType, (*Plan).sqliteInstall, (*Plan).sqliteUninstall, nil, (*Plan).applyAtOnce, (*Plan).sqliteLimits}
}

// Inspect plans the capture of a table, and changes nothing. A child is a table's
// name, with ":" and a column of the foreign key where several could be meant.
func Inspect(ctx context.Context, db *database.DB, name string, children []string) (*Plan, error) {
	p := &Plan{db: db, flavour: flavourOf(db.Dialect)}
	if err := db.QueryRowContext(ctx, p.flavour.catalog.session).Scan(&p.home, &p.user); err != nil {
		return nil, err
	}
	if db.Dialect == database.MySQL {
		if p.home == "" {
			return nil, Refusal("the connection string names no database; end it with /NAME")
		}
		p.user = mysqlAccount(p.user)
	}
	root, err := p.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(root.key) == 0 {
		return nil, p.noPrimaryKey(root)
	}
	p.nodes = []*node{{table: root}}
	if err := p.relate(ctx, children); err != nil {
		return nil, err
	}
	if err := errors.Join(p.checkTables(), p.checkIndexes()); err != nil {
		return nil, err
	}
	p.name()
	if db.Dialect == database.MySQL {
		if err := p.coverCascades(ctx); err != nil {
			return nil, err
		}
	}
	return p, p.checkInstalled(ctx)
}

// Notify has the triggers wake the task, which then need not wait for its schedule.
func (p *Plan) Notify() error {
	if p.db.Dialect != database.Postgres {
		return Refusal("only PostgreSQL has notifications; leave --notify out")
	}
	p.channel = p.triggerName(p.root().table, "")
	return nil
}

func (p *Plan) root() *node { return p.nodes[0] }

// watched returns the tables that get triggers.
func (p *Plan) watched() (tables []*table) {
	for _, n := range p.nodes {
		if !slices.Contains(tables, n.table) {
			tables = append(tables, n.table)
		}
	}
	return tables
}

// nodesOf returns the places that a table has in the document.
func (p *Plan) nodesOf(t *table) []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.table != t || n.cascade != nil })
}

// EventTable returns the event table's name, for people to read.
func (p *Plan) EventTable() string { return p.show(p.events) }

// Limits lists the changes that the triggers cannot see, and what the
// application must mind while they are installed.
func (p *Plan) Limits() []string { return p.flavour.limits(p) }

// Install returns install.sql, for the database's own client.
func (p *Plan) Install() string {
	notes := []string{
		fmt.Sprintf("Creates %s and the triggers that add to it the key of each document that changes. It can be run again, and keeps the events that are waiting. If a lock is not granted at once it stops, so as not to hold up the application: run it again.", p.EventTable()),
		"Limits. `tablefeed verify --repair` mends whatever the triggers did not see.",
	}
	for _, limit := range p.Limits() {
		notes = append(notes, "* "+limit)
	}
	return p.flavour.install(p).text(notes)
}

// Uninstall returns uninstall.sql, for the database's own client.
func (p *Plan) Uninstall() string {
	return p.flavour.uninstall(p).text([]string{
		fmt.Sprintf("Removes the triggers and then %s, with the events that are waiting. The application can write at every step. If a lock is not granted at once it stops: run it again.", p.EventTable()),
	})
}

// Apply installs the event table and the triggers, or after an error nothing.
// Call CheckPrivileges first.
func (p *Plan) Apply(ctx context.Context) error {
	err := p.flavour.apply(p, ctx)
	if _, partial := errors.AsType[*leftOver](err); err == nil || partial {
		return err
	}
	switch database.Classify(err) {
	case database.Contention:
		return fmt.Errorf("a table is in use by a long transaction, and nothing was changed; try again when it has ended: %w", err)
	case database.Rejected:
		return refusef("the database refused install.sql, and nothing was changed; have an administrator run it: %v", err)
	}
	return err
}
