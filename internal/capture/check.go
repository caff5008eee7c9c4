package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tablefeed/tablefeed/internal/database"
)

func (p *Plan) remedyForKind(t *table) string {
	if t.kind == "without transactions" {
		return fmt.Sprintf("a row and its event must commit together, so run: ALTER TABLE %s ENGINE = InnoDB;", p.qualified(t))
	}
	return "its changes fire no triggers, so name a plain table, and afterwards edit DocumentSQL to read what you need"
}

// guess returns the first of the wishes that is a column of t, or a placeholder.
func (p *Plan) guess(t *table, wishes ...string) string {
	for _, wish := range wishes {
		for _, c := range t.columns {
			if strings.EqualFold(strings.ReplaceAll(c.name, "_", ""), strings.ReplaceAll(wish, "_", "")) {
				return p.quote(c.name)
			}
		}
	}
	return "<column>"
}

// addConstraint says how to add one, which SQLite's ALTER TABLE cannot.
func (p *Plan) addConstraint(t *table, constraint string) string {
	if p.db.Dialect == database.SQLite {
		return fmt.Sprintf("create %s anew with %s in its definition, and copy its rows over", p.show(t), constraint)
	}
	return fmt.Sprintf("run: ALTER TABLE %s ADD %s;", p.sqlName(t), constraint)
}

func (p *Plan) noPrimaryKey(t *table) error {
	column := p.guess(t, "id", t.name+"_id", strings.TrimSuffix(t.name, "s")+"_id")
	return refusef("%s has no primary key to name its documents by; %s", p.show(t), p.addConstraint(t, "PRIMARY KEY ("+column+")"))
}

func (p *Plan) unrelated(r request) error {
	root := p.root().table
	if r.through != "" {
		return refusef("no foreign key on %s relates %s to %s or its other children; check the column, or leave out :%[1]s", r.through, r.written, p.show(root))
	}
	if r.table == root {
		return refusef("%s is the --table itself, and has no foreign key to itself; leave out --child %[1]s", r.written)
	}
	columns := each(root.key, func(key string) string {
		wishes := []string{strings.TrimSuffix(root.name, "s") + key, root.name + key, strings.TrimSuffix(root.name, "ies") + "y" + key}
		if !slices.Equal(r.table.key, []string{key}) {
			wishes = append(wishes, key)
		}
		return p.guess(r.table, wishes...)
	})
	constraint := fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s)", list(columns), p.sqlName(root), list(each(root.key, p.quote)))
	return refusef("no foreign key relates %s to %s or its other children; if a table lies between them, name that with --child too, or else %s",
		r.written, p.show(root), p.addConstraint(r.table, constraint))
}

func (p *Plan) checkTables() error {
	var problems []error
	for _, t := range p.watched() {
		if len(t.columns) == 0 {
			problems = append(problems, refusef("%s shows no columns; run: GRANT SELECT ON %s TO %s;", p.show(t), p.qualified(t), p.user))
		}
		for _, name := range append(t.columnNames(), t.schema, t.name) {
			if strings.ContainsFunc(name, unicode.IsControl) {
				problems = append(problems, refusef("the name %q in %s holds a control character, which a configuration file cannot; rename it", name, p.show(t)))
			}
		}
	}
	return errors.Join(problems...)
}

// checkIndexes wants an index on each foreign key: without one, reading a child
// or changing a look-up row would scan a whole table.
func (p *Plan) checkIndexes() error {
	var problems []error
	for _, n := range p.nodes[1:] {
		t, columns := n.via.holder, n.via.columns
		if slices.ContainsFunc(t.indexes, func(index []string) bool { return serves(index, columns, t.key) }) {
			continue
		}
		create := "CREATE INDEX"
		if p.db.Dialect == database.Postgres && t.kind != "partitioned" {
			create += " CONCURRENTLY"
		}
		problems = append(problems, refusef("%s has no index on its foreign key (%s), so each change would read the whole table; run: %s %s ON %s (%s);",
			p.show(t), list(columns), create, p.quote(fit(plain(t.name+"_"+strings.Join(columns, "_")), "_idx")), p.sqlName(t), list(each(columns, p.quote))))
	}
	return errors.Join(problems...)
}

// serves reports whether an index starts with the columns, in any order, or is
// a primary key that lies within them.
func serves(index, columns, key []string) bool {
	if len(index) < len(columns) && !slices.Equal(index, key) {
		return false
	}
	return !slices.ContainsFunc(index[:min(len(index), len(columns))], func(c string) bool { return !slices.Contains(columns, c) })
}

// installed returns the triggers, or on PostgreSQL the functions, that write to
// the event table. Their definition is only the body.
func (p *Plan) installed(ctx context.Context) (found []object, err error) {
	scopes := [][]any{nil}
	if p.db.Dialect == database.MySQL {
		schemas := each(p.watched(), func(t *table) string { return t.schema })
		slices.Sort(schemas)
		scopes = each(slices.Compact(schemas), func(s string) []any { return []any{s} })
	}
	for _, args := range scopes {
		var o object
		if err := p.scan(ctx, p.flavour.catalog.triggers, args, func() {
			if strings.Contains(o.body, "INTO "+p.qualified(p.events)+" (") ||
				o.schema == p.events.schema && strings.Contains(o.body, "INTO "+p.quote(p.events.name)+" (") {
				found = append(found, o)
			}
		}, &o.schema, &o.name, &o.body); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// checkInstalled refuses what install.sql would clash with, and what uninstall.sql would miss.
func (p *Plan) checkInstalled(ctx context.Context) error {
	found, err := p.lookUp(ctx, p.events.schema, p.events.name)
	if err != nil {
		return err
	}
	if len(found) == 1 && (found[0].name == p.events.name || p.db.Dialect == database.SQLite) {
		t, err := p.read(ctx, found[0].schema, found[0].name)
		if _, refused := errors.AsType[Refusal](err); err != nil && !refused {
			return err
		}
		if t == nil || !strings.Contains(t.comment, marker) {
			return refusef("%s exists and was not made by init, which needs that name; rename it, or write the triggers and the task by hand", p.EventTable())
		}
		if !slices.Equal(t.columnNames(), append([]string{p.counter}, p.events.columnNames()...)) {
			return refusef("%s was made for another primary key; run the uninstall.sql that came with it first", p.EventTable())
		}
	}

	installed, err := p.installed(ctx)
	if err != nil {
		return err
	}
	planned := p.flavour.install(p).objects
	var drops []string
	for _, o := range installed {
		if !slices.ContainsFunc(planned, o.is) {
			drops = append(drops, p.drop(o)+";")
		}
	}
	if len(drops) > 0 {
		return refusef("an earlier init left triggers that this one would not remove; name the same children again, or run:\n  %s", strings.Join(drops, "\n  "))
	}
	return nil
}

// CheckPrivileges returns a Refusal that lists the grants which Apply lacks.
func (p *Plan) CheckPrivileges(ctx context.Context) error {
	if p.flavour.grants == nil {
		return nil
	}
	grants, err := p.flavour.grants(p, ctx)
	if err != nil || len(grants) == 0 {
		return err
	}
	return refusef("%s lacks privileges to install the triggers; have an administrator run:\n  %s", p.user, strings.Join(grants, "\n  "))
}
