package database

import (
	"errors"
	"net/url"
	"strings"
)

// parseODBC reads Driver={…};Server=…;UID=…. No ODBC driver is loaded: its name
// only tells the kind of database.
func parseODBC(s, dir string) (Target, error) {
	pairs, err := splitODBC(s)
	if err != nil {
		return Target{}, err
	}
	first := func(names ...string) string {
		for _, name := range names {
			if value, ok := pairs[name]; ok {
				return value
			}
		}
		return ""
	}
	set := settings{
		host:       first("server", "servername", "host", "hostname"),
		port:       first("port"),
		database:   first("database", "db", "dbname"),
		user:       first("uid", "user", "username", "user id"),
		password:   first("pwd", "password"),
		parameters: url.Values{},
	}
	// Other options tune the ODBC driver itself. Those that secure the
	// connection must not be dropped in silence.
	for name, value := range pairs {
		if strings.HasPrefix(name, "ssl") || name == "socket" {
			set.parameters.Set(name, value)
		}
	}

	driver := strings.ToLower(pairs["driver"])
	switch {
	case strings.Contains(driver, "postgres"), strings.Contains(driver, "psql"):
		if _, ok := pairs["pqopt"]; ok {
			return Target{}, errors.New("pqopt is not read; give SSLMode, SSLRootCert, SSLCert and SSLKey as settings of their own")
		}
		return set.postgres(dir)
	case strings.Contains(driver, "mysql"), strings.Contains(driver, "maria"), strings.Contains(driver, "myodbc"):
		return set.mysql(dir)
	case strings.Contains(driver, "sqlite"):
		return sqliteTarget(set.database, dir)
	case driver != "":
		return Target{}, errors.New("the Driver is for another database; PostgreSQL, MySQL, MariaDB and SQLite are supported")
	case first("dsn", "filedsn") != "":
		return Target{}, errors.New("ODBC data sources (DSN=) are not read; write Driver={PostgreSQL};Server=…;Database=…;UID=…;PWD=… instead")
	}
	return Target{}, errors.New("no Driver is named; add Driver={PostgreSQL}, Driver={MySQL}, Driver={MariaDB} or Driver={SQLite}")
}

// splitODBC returns the values by lower-case name. As in ODBC, the first of a
// repeated name counts, and }} inside braces stands for }.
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
		if _, repeated := pairs[name]; !repeated {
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
