package capture

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

type table struct {
	schema, name string
	kind         string // "table", "partitioned", or what it is instead
	comment      string
	columns      []column
	key          []string
	indexes      [][]string // those that can find any row; an expression is ""
	foreignKeys  []foreignKey

	length int // SQLite: of the definition, which ALTER TABLE changes

	// PostgreSQL
	owner       string
	inherits    bool // it has or is a partition or an inheriting table
	rowSecurity bool // policies hide rows from the user
	descendants []*table
}

type column struct {
	name, dataType string
	collation      string
	category       string // PostgreSQL: the kind of type, as a letter
	generated      bool
	equals         string // the operator
	sortable       bool   // values that ORDER BY takes for equal are the same
}

type foreignKey struct {
	name             string
	holder           *table
	schema, table    string // referred to
	columns, targets []string
}

// A catalog holds the queries that describe a schema. All but the first two take
// a schema and a table; on MySQL, triggers takes a schema.
type catalog struct {
	session  string // default schema, user
	triggers string // schema, name and body of those that are named as ours are
	find     string // schema and name of each table so called in any letter case; the schema may be empty
	table    string // kind, comment, length, owner, inherits, rowSecurity
	columns  string // the fields of a column
	indexes  string // for each part: index, whether it is the primary key, column or ""
	// foreignKeys gives for each part: constraint, schema, table, column, target.
	foreignKeys string
	descendants string // schema, name, kind
}

func (t *table) column(name string) (column, bool) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
	if i < 0 {
		return column{}, false
	}
	return t.columns[i], true
}

func (t *table) columnNames() []string {
	return each(t.columns, func(c column) string { return c.name })
}

// scan runs a query, and calls row after scanning each row into dest.
func (p *Plan) scan(ctx context.Context, query string, args []any, row func(), dest ...any) error {
	rows, err := p.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

const namePart = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.]+)"

var qualifiedName = regexp.MustCompile(`^(?:` + namePart + `\.)?` + namePart + `$`)

func unquote(name string) string {
	if len(name) > 2 && strings.ContainsAny(name[:1], "\"`") && name[0] == name[len(name)-1] {
		return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
	}
	return name
}

// find reads the table that a user means. A shell strips quotes, so the name is
// taken as it is spelt, and failing that in any letter case.
func (p *Plan) find(ctx context.Context, written string) (*table, error) {
	readings := [][2]string{{"", written}}
	if m := qualifiedName.FindStringSubmatch(written); m != nil {
		readings = slices.Insert(readings, 0, [2]string{unquote(m[1]), unquote(m[2])})
	}
	for _, reading := range readings {
		found, err := p.lookUp(ctx, reading[0], reading[1])
		switch {
		case err != nil:
			return nil, err
		case len(found) == 1:
			return p.read(ctx, found[0].schema, found[0].name)
		case len(found) > 1:
			return nil, refusef("%s could be %s; spell it exactly", written, strings.Join(each(found, p.show), " or "))
		}
	}
	switch p.db.Dialect {
	case database.Postgres:
		return nil, refusef("there is no table %s that %s can see; check the name, write it as schema.table, or run: GRANT USAGE ON SCHEMA <schema> TO %[2]s;", written, p.user)
	case database.MySQL:
		t := &table{schema: p.home, name: readings[0][1]}
		if readings[0][0] != "" {
			t.schema = readings[0][0]
		}
		return nil, refusef("there is no table %s that %s can see; check the name, or run: GRANT SELECT, TRIGGER ON %s TO %[2]s;", written, p.user, p.qualified(t))
	}
	return nil, refusef("there is no table %s in %s; check the name", written, p.db.Target)
}

// lookUp returns the table of exactly this name, or else those that differ in case.
func (p *Plan) lookUp(ctx context.Context, schema, name string) ([]*table, error) {
	var found []*table
	var s, n string
	err := p.scan(ctx, p.flavour.catalog.find, []any{schema, name}, func() { found = append(found, &table{schema: s, name: n}) }, &s, &n)
	if i := slices.IndexFunc(found, func(t *table) bool { return t.name == name && (schema == "" || t.schema == schema) }); i >= 0 {
		found = found[i : i+1]
	}
	return found, err
}

// read describes a table, once. Its error is sql.ErrNoRows if the user cannot see it.
func (p *Plan) read(ctx context.Context, schema, name string) (*table, error) {
	if i := slices.IndexFunc(p.tables, func(t *table) bool { return t.schema == schema && t.name == name }); i >= 0 {
		return p.tables[i], nil
	}
	t := &table{schema: schema, name: name}
	queries, args := p.flavour.catalog, []any{schema, name}
	err := p.db.QueryRowContext(ctx, queries.table, args...).Scan(&t.kind, &t.comment, &t.length, &t.owner, &t.inherits, &t.rowSecurity)
	if err != nil {
		return nil, err
	}
	var c column
	if err := p.scan(ctx, queries.columns, args, func() { t.columns = append(t.columns, c) },
		&c.name, &c.dataType, &c.collation, &c.category, &c.generated, &c.equals, &c.sortable); err != nil {
		return nil, err
	}
	if t.kind != "table" && t.kind != "partitioned" {
		return nil, refusef("%s is %s; %s", p.show(t), t.kind, p.remedyForKind(t))
	}
	if t.inherits {
		var s, n, kind string
		if err := p.scan(ctx, queries.descendants, args, func() {
			t.descendants = append(t.descendants, &table{schema: s, name: n, kind: kind})
		}, &s, &n, &kind); err != nil {
			return nil, err
		}
	}
	if err := p.readIndexes(ctx, t); err != nil {
		return nil, err
	}
	p.tables = append(p.tables, t)
	return t, p.readForeignKeys(ctx, t)
}

func (p *Plan) readIndexes(ctx context.Context, t *table) error {
	var id, current sql.NullString
	var primary bool
	var name string
	return p.scan(ctx, p.flavour.catalog.indexes, []any{t.schema, t.name}, func() {
		if id != current {
			current, t.indexes = id, append(t.indexes, nil)
		}
		last := len(t.indexes) - 1
		if t.indexes[last] = append(t.indexes[last], name); primary {
			t.key = append(t.key, name)
		}
	}, &id, &primary, &name)
}

func (p *Plan) readForeignKeys(ctx context.Context, t *table) error {
	var id, current sql.NullString
	var from, to string
	next := foreignKey{holder: t}
	err := p.scan(ctx, p.flavour.catalog.foreignKeys, []any{t.schema, t.name}, func() {
		if id != current {
			next.name = id.String
			current, t.foreignKeys = id, append(t.foreignKeys, next)
		}
		key := &t.foreignKeys[len(t.foreignKeys)-1]
		key.columns, key.targets = append(key.columns, from), append(key.targets, to)
	}, &id, &next.schema, &next.table, &from, &to)
	// SQLite accepts a key that refers to nothing.
	t.foreignKeys = slices.DeleteFunc(t.foreignKeys, func(k foreignKey) bool { return slices.Contains(k.targets, "") })
	return err
}

func (k foreignKey) refersTo(t *table) bool { return k.schema == t.schema && k.table == t.name }

// label names a key as --child does after its colon.
func (k foreignKey) label() string { return k.holder.name + "." + strings.Join(k.columns, "+") }
