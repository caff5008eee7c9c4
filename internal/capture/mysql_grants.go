package capture

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

func mysqlAccount(currentUser string) string {
	at := strings.LastIndexByte(currentUser, '@')
	return database.MySQL.Quote(currentUser[:max(at, 0)]) + "@" + database.MySQL.Quote(currentUser[at+1:])
}

const grantPart = "(\\*|`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\"|\\w+)"

var (
	grantLine   = regexp.MustCompile(`^GRANT (.+?) ON ` + grantPart + `\.` + grantPart + ` TO `)
	likeElement = regexp.MustCompile(`\\.|.`)
)

// mysqlGranted reports whether a line of SHOW GRANTS gives a privilege on a table.
// Unlike information_schema, SHOW GRANTS includes the user's roles.
func mysqlGranted(line, privilege, schema, name string) bool {
	m := grantLine.FindStringSubmatch(line)
	if m == nil || m[1] != "ALL PRIVILEGES" && !slices.Contains(strings.Split(m[1], ", "), privilege) {
		return false
	}
	if m[3] != "*" {
		return unquote(m[2]) == schema && unquote(m[3]) == name
	}
	pattern := likeElement.ReplaceAllStringFunc(unquote(m[2]), func(element string) string {
		switch element {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(element, `\`))
	})
	matches, _ := regexp.MatchString("^"+pattern+"$", schema)
	return m[2] == "*" || matches && schema != ""
}

func (p *Plan) mysqlGrants(ctx context.Context) (grants []string, err error) {
	var lines []string
	var line string
	if err := p.scan(ctx, "SHOW GRANTS", nil, func() { lines = append(lines, line) }, &line); err != nil {
		return nil, err
	}
	held := func(privilege, schema, name string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return mysqlGranted(line, privilege, schema, name) })
	}
	need := func(t *table, privileges ...string) {
		if missing := slices.DeleteFunc(privileges, func(privilege string) bool { return held(privilege, t.schema, t.name) }); len(missing) > 0 {
			// Only a grant that includes CREATE may name a table that does not exist yet.
			if t == p.events && missing[0] != "CREATE" {
				missing = slices.Insert(missing, 0, "CREATE")
			}
			grants = append(grants, fmt.Sprintf("GRANT %s ON %s TO %s;", list(missing), p.qualified(t), p.user))
		}
	}
	need(p.events, "CREATE", "DROP", "INSERT", "SELECT", "DELETE")
	for _, t := range p.watched() {
		need(t, "SELECT", "TRIGGER")
	}
	var trusted bool
	err = p.db.QueryRowContext(ctx, "SELECT NOT @@log_bin OR @@log_bin_trust_function_creators").Scan(&trusted)
	if !trusted && !held("SUPER", "", "") {
		grants = append(grants, "SET GLOBAL log_bin_trust_function_creators = 1;")
	}
	return grants, err
}
