package database

import (
	"errors"
	"net/url"
	"strings"
)

// parseODBC reads Driver={…};Server=…;UID=… or DSN=…;UID=…. No ODBC driver is
// loaded: its name only tells the kind of database.
func parseODBC(s, dir string) (Target, error) {
	pairs, err := splitODBC(s)
	if err != nil {
		return Target{}, err
	}
	var source map[string]string
	if name := pairs["dsn"]; name != "" {
		if source, err = dataSource(name); err != nil {
			return Target{}, err
		}
	}
	first := func(names ...string) string {
		for _, from := range []map[string]string{pairs, source} {
			for _, name := range names {
				if value, ok := from[name]; ok {
					return value
				}
			}
		}
		return ""
	}
	set := settings{
		host:       first("server", "servername", "host", "hostname"),
		port:       first("port", "portnumber"),
		database:   first("database", "db", "dbname"),
		user:       first("uid", "user", "username", "user id", "logonid"),
		password:   first("pwd", "password"),
		parameters: url.Values{},
	}
	// Other options tune the ODBC driver itself. Those that secure the
	// connection must not be dropped in silence.
	for _, from := range []map[string]string{source, pairs} {
		for name, value := range from {
			if strings.HasPrefix(name, "ssl") || name == "socket" {
				set.parameters.Set(name, value)
			}
		}
	}

	switch {
	case first("filedsn") != "":
		return Target{}, errors.New("FILEDSN= is not read; " + spellOutDSN)
	case first("driver") == "":
		return Target{}, errors.New("no Driver is named; add Driver={PostgreSQL}, Driver={MySQL}, Driver={MariaDB} or Driver={SQLite}")
	case first("pqopt") != "":
		return Target{}, errors.New("pqopt is not read; give SSLMode, SSLRootCert, SSLCert and SSLKey as settings of their own")
	case first("connsettings", "initstmt") != "":
		// They may choose the schema, and so the table whose rows are deleted.
		return Target{}, errors.New("the statements in ConnSettings or INITSTMT are not run; remove them, and name each table's schema in the SQL")
	}
	switch dialect, err := driverDialect(first("driver")); {
	case err != nil:
		return Target{}, err
	case dialect == Postgres:
		return set.postgres(dir)
	case dialect == MySQL:
		return set.mysql(dir)
	}
	return sqliteTarget(set.database, dir)
}

// splitODBC returns the values by lower-case name. As in ODBC, the first of a
// repeated name counts, as does the first of DSN and Driver, and }} inside braces
// stands for }.
func splitODBC(s string) (map[string]string, error) {
	malformed := errors.New("malformed ODBC string; write Name=value;Name=value, with {braces} round a value that holds ; or starts with {, and }} for } inside them")
	pairs := map[string]string{}
	for {
		if s = strings.TrimLeft(s, "; \t\r\n"); s == "" {
			return pairs, nil
		}
		name, rest, ok := strings.Cut(s, "=")
		if !ok || name == "" || strings.Contains(name, ";") {
			return nil, malformed
		}
		var value string
		if braced, ok := strings.CutPrefix(strings.TrimSpace(rest), "{"); ok {
			value, rest, ok = cutBraced(braced)
			if s = strings.TrimSpace(rest); !ok || s != "" && s[0] != ';' {
				return nil, malformed
			}
		} else {
			value, s, _ = strings.Cut(rest, ";")
			value = strings.TrimSpace(value)
		}
		name = strings.ToLower(strings.TrimSpace(name))
		outdone := name == "dsn" && pairs["driver"] != "" || name == "driver" && pairs["dsn"] != ""
		if _, repeated := pairs[name]; !repeated && !outdone {
			pairs[name] = value
		}
	}
}

// cutBraced cuts s at the first } that is not doubled.
func cutBraced(s string) (value, rest string, ok bool) {
	for i := 0; i < len(s); i++ {
		if strings.HasPrefix(s[i:], "}}") {
			i++
		} else if s[i] == '}' {
			return strings.ReplaceAll(s[:i], "}}", "}"), s[i+1:], true
		}
	}
	return "", "", false
}
