package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// ErrNoTable is Table's error when the name leads to nothing that we may see.
var ErrNoTable error = faultError{Rejected, errors.New("no such table")}

// A Table describes a table or a view.
type Table struct {
	Identity string // the same for every spelling of the name
	View     bool
	// Transactional is false for MyISAM and the like, and for foreign tables. Of
	// a view it is true, whatever lies beneath.
	Transactional bool
	// Limited says that a view's own definition seems to have a LIMIT.
	Limited bool
	// Counter is the column that gets a new number in every new row, or "". It is
	// known only for MySQL and SQLite.
	Counter string
	Columns []string
	Indexes []Index
}

// An Index describes an index, as far as its first expression.
type Index struct {
	Name    string
	Columns []string
	// Unique says that Columns name at most one row: the index is valid, not
	// partial, not on a prefix or an expression, and its columns are NOT NULL.
	Unique bool
}

// A catalog holds the queries behind Table. Each takes a schema and a name.
type catalog struct {
	// table gives schema, name, view and transactional. Its schema may be empty.
	table   string
	view    string // gives a view's definition
	columns string // gives each name, and whether it is the counter
	// indexes gives, for each part of each index in order, the index, the column
	// or NULL, and whether this part allows the index to count as unique.
	indexes string
}

const postgresRelation = `to_regclass(concat_ws('.', quote_ident(nullif($1, '')), quote_ident($2)))`

var postgresCatalog = catalog{
	table: `SELECT nspname, relname, relkind IN ('v', 'm'), relkind <> 'f'
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = ` + postgresRelation + ` AND relkind IN ('r', 'p', 'v', 'm', 'f')`,
	view: `SELECT pg_get_viewdef(` + postgresRelation + `)`,
	columns: `SELECT attname, false FROM pg_catalog.pg_attribute
		WHERE attrelid = ` + postgresRelation + ` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
	// An index does not cover the tables that inherit from its own, and under
	// another collation or operator class it may allow values that = takes for one.
	indexes: `SELECT indexrelid::text, attname, coalesce(indisunique AND indpred IS NULL AND attnotnull
			AND indcollation[n] = attcollation AND opcdefault AND NOT (relkind = 'r' AND relhassubclass), false)
		FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indrelid
		CROSS JOIN generate_series(0, indnkeyatts - 1) AS n
		JOIN pg_catalog.pg_opclass o ON o.oid = indclass[n]
		LEFT JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
		WHERE indrelid = ` + postgresRelation + ` AND indisvalid ORDER BY indisprimary DESC, indexrelid, n`,
}

var mysqlCatalog = catalog{
	table: `SELECT t.TABLE_SCHEMA, t.TABLE_NAME, t.TABLE_TYPE LIKE '%VIEW', t.TABLE_TYPE LIKE '%VIEW' OR e.TRANSACTIONS <=> 'YES'
		FROM information_schema.TABLES t LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
		WHERE t.TABLE_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND t.TABLE_NAME = ?`,
	view:    `SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?`,
	columns: `SELECT COLUMN_NAME, EXTRA LIKE '%auto_increment%' FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`,
	indexes: `SELECT INDEX_NAME, COLUMN_NAME, NON_UNIQUE = 0 AND SUB_PART IS NULL AND NULLABLE <> 'YES'
		FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND INDEX_TYPE NOT IN ('FULLTEXT', 'SPATIAL')
		ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`,
}

var sqliteCatalog = catalog{
	table: `SELECT schema, name, type = 'view', true FROM pragma_table_list
		WHERE (?1 = '' OR schema = ?1 COLLATE NOCASE) AND name = ?2 COLLATE NOCASE`,
	view: `SELECT sql FROM sqlite_schema WHERE ?1 = 'main' AND name = ?2`,
	columns: `SELECT name, pk AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?2 AND sql LIKE '% AUTOINCREMENT%')
		FROM pragma_table_xinfo(?2, ?1) WHERE hidden <> 1 ORDER BY cid`,
	// A primary key that has no index is the rowid, which is never NULL.
	indexes: `SELECT id, name, sole FROM (
		SELECT '' AS id, name, true AS sole, 0 AS rank, 0 AS part FROM pragma_table_xinfo(?2, ?1)
		WHERE pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?2, ?1) WHERE origin = 'pk')
		UNION ALL
		SELECT l.name, c.name, l."unique" AND NOT l.partial AND coalesce(c."notnull", false), l.origin <> 'pk', i.seqno
		FROM pragma_index_list(?2, ?1) AS l JOIN pragma_index_info(l.name, ?1) AS i
		LEFT JOIN pragma_table_xinfo(?2, ?1) AS c ON c.cid = i.cid
	) ORDER BY rank, id, part`,
}

var limitWord = regexp.MustCompile(`(?i)\b(LIMIT|FETCH FIRST)\s+\(?\d`)

// Table looks up a table or a view by the unquoted parts of its name, already
// folded to the case that the database would use. The primary key comes first
// among its indexes.
func (db *DB) Table(ctx context.Context, q Querier, name []string) (Table, error) {
	parts := append([]string{"", ""}, name...)
	schema, table := parts[len(parts)-2], parts[len(parts)-1]
	queries := db.Dialect.catalog

	var t Table
	err := one(ctx, q, Statement{queries.table, []any{schema, table}}, &schema, &table, &t.View, &t.Transactional)
	if errors.Is(err, sql.ErrNoRows) {
		return Table{}, fmt.Errorf("%w: %s; check its name, and that this user may read it", ErrNoTable, strings.Join(name, "."))
	} else if err != nil {
		return Table{}, err
	}
	t.Identity = db.Dialect.Quote(schema) + "." + db.Dialect.Quote(table)

	args := []any{schema, table}
	var text string
	var counts bool
	err = each(ctx, q, Statement{queries.columns, args}, func() {
		if t.Columns = append(t.Columns, text); counts {
			t.Counter = text
		}
	}, &text, &counts)
	if err == nil && t.View {
		err = each(ctx, q, Statement{queries.view, args}, func() { t.Limited = limitWord.MatchString(text) }, &text)
	}
	if err != nil {
		return Table{}, err
	}
	t.Indexes, err = readIndexes(ctx, q, Statement{queries.indexes, args})
	return t, err
}

func readIndexes(ctx context.Context, q Querier, s Statement) ([]Index, error) {
	var (
		indexes     []Index
		id, current sql.NullString
		column      sql.NullString
		unique, cut bool
	)
	err := each(ctx, q, s, func() {
		if id != current {
			if current, cut = id, !column.Valid; !cut {
				indexes = append(indexes, Index{Name: id.String, Unique: true})
			}
		}
		if cut {
			return
		}
		index := &indexes[len(indexes)-1]
		index.Unique = index.Unique && unique && column.Valid
		if cut = !column.Valid; !cut {
			index.Columns = append(index.Columns, column.String)
		}
	}, &id, &column, &unique)
	return indexes, err
}
