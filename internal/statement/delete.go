package statement

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A Delete is a statement that settles events: usually a DELETE, or an UPDATE
// that marks them as done.
type Delete struct {
	// Parts is the text around each @Clause, without comments or closing semicolon.
	Parts []string
	// Update reports that Table is updated, and not deleted from.
	Update bool
	// Unmarked is a condition for the rows that an Update would really change, or "".
	Unmarked string
	Table    TableRef
	// Opaque marks what is not a DELETE or UPDATE of one table: USING, FROM or a
	// data-changing CTE. Only PostgreSQL may have one.
	Opaque bool
	// Nested reports a @Clause outside the WHERE that changes Table, whose columns
	// need not be those of Table.
	Nested bool
	// Victims selects the rows that the statement would touch, cut around each
	// @Clause. If the statement is Opaque, it may select more.
	Victims []string

	where []node
}

// A change is a DELETE or an UPDATE, cut into its clauses.
type change struct {
	update     bool
	target     source
	table      []node   // the target with its alias and hints
	joined     []source // the other tables
	several    bool     // it is not a change of one table
	set, where []node
}

var errLimit = errors.New("a LIMIT would leave some of the delivered events behind; remove it, and use BatchSize to size the batches")

// ParseDelete reads a statement that settles events. It refuses one that is not
// restricted by each @Clause, or has a LIMIT or a placeholder.
func ParseDelete(d *database.Dialect, sql string) (*Delete, error) {
	nodes, err := parse(d, sql)
	if err != nil {
		return nil, err
	}
	all := markers(nodes)
	if len(all) == 0 {
		return nil, errors.New("there is no @Clause, so it would also remove events that were not delivered; add one, as in DELETE FROM events WHERE @Clause")
	}
	w, body, err := cutWith(nodes)
	if err != nil {
		return nil, err
	}
	r := newRestriction(d)
	r.define(w)
	main := r.statement(body)
	if r.err != nil {
		return nil, r.err
	}
	del := &Delete{Parts: strings.Split(perforate(nodes), hole)}
	del.Opaque = main == nil || main.several || r.writes > 1
	if del.Opaque && d != database.Postgres {
		return nil, fmt.Errorf("on %s it must be a DELETE or UPDATE of one table, so that its rows can be checked first; put other tables into a subquery, as in DELETE FROM events WHERE @Clause AND EXISTS (…)", d.Name)
	}
	if err := r.verdict(all); err != nil {
		return nil, err
	}
	settles := r.settling()
	if settles == nil || del.Opaque && countDirect(settles.where) == 0 {
		return nil, errors.New("it is not plain which rows it takes away; put @Clause into the WHERE of a DELETE or UPDATE of the event table")
	}
	del.Table, del.Update, del.where = settles.target.ref, settles.update, settles.where
	del.Nested = countDirect(settles.where) < len(all)
	if del.Update {
		del.Unmarked = unmarked(d, settles.set)
	}
	victims := "SELECT * FROM " + render(settles.table, nil) + " WHERE "
	switch {
	case del.Opaque && (settles.several || names(settles.where)["select"]):
		victims += hole // its other conditions need tables that only it has
	case del.Opaque || len(w.ctes) == 0:
		victims += perforate(settles.where)
	default:
		victims = perforate(nodes[:len(nodes)-len(body)]) + " " + victims + perforate(settles.where)
	}
	del.Victims = strings.Split(victims, hole)
	return del, nil
}

// parseChange cuts up a DELETE or an UPDATE.
func parseChange(d *database.Dialect, nodes []node) (*change, error) {
	c := &change{update: nodes[0].is("UPDATE")}
	if findClause(d, nodes, "LIMIT", "FETCH") < len(nodes) {
		return nil, errLimit
	}
	verb := nodes[0].key
	nodes = nodes[1:findClause(d, nodes, "RETURNING", "ORDER")]
	if d == database.MySQL {
		nodes = skip(nodes, "LOW_PRIORITY", "QUICK", "IGNORE")
	} else if at(nodes, 0).is("OR") && len(nodes) > 1 {
		nodes = nodes[2:] // SQLite's UPDATE OR IGNORE
	}
	nodes, c.where = cutAt(nodes, find(nodes, "WHERE"))

	var others []node
	if c.update {
		c.table, nodes = cutAt(nodes, find(nodes, "SET"))
		c.set, others = cutAt(nodes, findClause(d, nodes, "FROM"))
	} else {
		var named []node
		named, nodes = cutAt(nodes, find(nodes, "FROM"))
		c.table, others = cutAt(nodes, find(nodes, "USING"))
		// MySQL's DELETE e FROM events e is still a change of one table.
		c.several = len(named) > 0 && (d != database.MySQL || find(named, ",") < len(named))
	}
	sources := parseFrom(d, c.table).sources
	if len(sources) == 0 || len(sources) == 1 && (sources[0].ref.Name == nil || sources[0].odd) {
		return nil, fmt.Errorf("the table of the %s is not understood; write DELETE FROM events WHERE @Clause, or UPDATE events SET … WHERE @Clause", verb)
	}
	c.target, c.joined = sources[0], parseFrom(d, others).sources
	c.several = c.several || len(sources) > 1 || len(others) > 0
	return c, nil
}

// cutAt returns what is before and after nodes[i], which need not exist.
func cutAt(nodes []node, i int) (before, after []node) {
	return nodes[:i], nodes[min(i+1, len(nodes)):]
}

func markers(nodes []node) (all []*node) {
	each(nodes, func(n *node) {
		if n.kind == marker {
			all = append(all, n)
		}
	})
	return all
}

// countDirect counts each @Clause that is outside any subquery.
func countDirect(nodes []node) (count int) {
	for i := range nodes {
		if nodes[i].kind == marker {
			count++
		} else if !isQuery(&nodes[i]) {
			count += countDirect(nodes[i].kids)
		}
	}
	return count
}

// hole stands for @Clause in rendered text. No statement contains it.
const hole = "\x00"

// perforate renders nodes with a hole for each @Clause.
func perforate(nodes []node) string {
	holes := edits{}
	for _, n := range markers(nodes) {
		holes[n] = hole
	}
	return render(nodes, holes)
}
