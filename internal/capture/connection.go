package capture

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
)

const passwordVariable = "DB_PASSWORD"

// A Connection is a connection string, both to use now and to write into a file.
type Connection struct {
	Target database.Target
	// Setting is the value of ConnectionString. It holds no password.
	Setting string
	// Variable names the environment variable that Setting needs, if any.
	Variable string
}

var (
	urlForm  = regexp.MustCompile(`(?i)^[a-z][a-z0-9+]*://`)
	odbcForm = regexp.MustCompile(`(?i)(^|;)\s*driver\s*=`)
	pairForm = regexp.MustCompile(`^[a-z_]+\s*=`)
	// The groups are the whole without its quotes, the name of a variable, and that of a file.
	placeholder = regexp.MustCompile(`^['{]?(\$\{(?:([A-Za-z_]\w*)|file:((?:\$\{\w+\}|[^{}\n])+))\})['}]?$`)

	// In each of these, the first group is the value.
	urlPassword       = regexp.MustCompile(`(?s)^[^/]*//[^:]*:(.*)@`)
	driverPassword    = regexp.MustCompile(`(?s)^[^:]*:(.*)@.*/`)
	parameterPassword = regexp.MustCompile(`(?i)[?&](?:ssl[_-]?)?pass[_-]?word=([^&]*)`)
	odbcPassword      = regexp.MustCompile(`(?i)(?:^|;)\s*(?:pwd|password|sslpassword)\s*=\s*(\{\$\{(?:\$\{\w+\}|[^{}])+\}\}|\{(?:[^}]|\}\})*\}|[^;]*)`)
	pairPassword      = regexp.MustCompile(`(?s)(?:^|[\s'])(?:ssl)?password\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)
	fileParameter     = regexp.MustCompile(`(?i)[?&](?:sslrootcert|sslcert|sslkey|passfile|socket|ssl[-_]?ca)=([^&]+)`)
)

// ParseConnection reads a connection string from the command line, for a
// configuration in dir. Its password may be given as ${NAME} or ${file:PATH}.
func ParseConnection(given, dir string) (Connection, error) {
	given = strings.TrimPrefix(strings.TrimSpace(given), "jdbc:")
	form := passwordFormOf(given)
	var c Connection
	var err error
	actual := form.replace(given, func(password string) string {
		m := placeholder.FindStringSubmatch(password)
		if m == nil {
			return password
		}
		value, problem := config.Expand(m[1], ".")
		err = cmp.Or(err, problem)
		return form.open + form.escape(value) + form.close
	})
	if err != nil {
		return c, refusef("--database: %v", err)
	}
	if c.Target, err = database.Parse(actual, "."); err != nil {
		return c, refusef("--database: %v", err)
	}
	if c.Target.Dialect == database.SQLite {
		c.Setting = escapeDollars(sqliteSetting(c.Target, dir))
		return c, nil
	}

	const hole = "\x00" // stands for a ${ that is meant; no argument can hold it
	c.Setting = form.replace(given, func(password string) string {
		var name string
		switch m := placeholder.FindStringSubmatch(password); {
		case m == nil:
			name, c.Variable = passwordVariable, passwordVariable
		case m[2] != "":
			name, c.Variable = m[2], m[2]
		default:
			name = "file:" + strings.ReplaceAll(secretPath(m[3], dir), "${", hole)
		}
		return form.open + hole + name + "}" + form.close
	})
	if urlForm.MatchString(given) && filepath.Clean(dir) != "." {
		c.Setting = replaceGroup(fileParameter, c.Setting, absoluteParameter)
	}
	if strings.ContainsAny(c.Setting, "\r\n") {
		return c, Refusal("--database holds a line break; write it on one line")
	}
	c.Setting = strings.ReplaceAll(escapeDollars(c.Setting), hole, "${")
	return c, nil
}

// secretPath names a file of the command line for a configuration in dir.
func secretPath(written, dir string) string {
	path, _ := config.Expand(written, ".") // its error is already reported
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) && filepath.Clean(dir) != "." {
		return filepath.Join(here, written)
	}
	return written
}

// A passwordForm says where one form of connection string has its password.
type passwordForm struct {
	places      []*regexp.Regexp
	open, close string
	escape      func(string) string
}

func passwordFormOf(s string) passwordForm {
	switch {
	case urlForm.MatchString(s):
		return passwordForm{places: []*regexp.Regexp{urlPassword, parameterPassword}, escape: escapeURL}
	case odbcForm.MatchString(s):
		return passwordForm{[]*regexp.Regexp{odbcPassword}, "{", "}", strings.NewReplacer("}", "}}").Replace}
	case pairForm.MatchString(s):
		return passwordForm{[]*regexp.Regexp{pairPassword}, "'", "'", strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace}
	}
	return passwordForm{places: []*regexp.Regexp{driverPassword}, escape: func(s string) string { return s }}
}

func (f passwordForm) replace(s string, with func(password string) string) string {
	for _, place := range f.places {
		s = replaceGroup(place, s, with)
	}
	return s
}

// replaceGroup replaces the first group of each match, unless it is empty.
func replaceGroup(pattern *regexp.Regexp, s string, with func(string) string) string {
	var b strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(s, -1) {
		if at[2] < at[3] {
			b.WriteString(s[done:at[2]] + with(s[at[2]:at[3]]))
			done = at[3]
		}
	}
	return b.String() + s[done:]
}

func escapeURL(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func escapeDollars(s string) string { return strings.ReplaceAll(s, "${", "$${") }

func absoluteParameter(value string) string {
	path, err := url.QueryUnescape(value)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil || value == "system" {
		return value
	}
	return strings.ReplaceAll(escapeURL(filepath.ToSlash(path)), "%2F", "/")
}

func sqliteSetting(t database.Target, dir string) string {
	path := strings.TrimPrefix(t.String(), "sqlite:")
	if base, err := filepath.Abs(dir); err == nil {
		if relative, err := filepath.Rel(base, path); err == nil {
			path = relative
		}
	}
	path = filepath.ToSlash(path)
	if strings.ContainsAny(path, "?\r\n") || path != strings.TrimSpace(path) {
		return "file:" + strings.ReplaceAll(escapeURL(path), "%2F", "/")
	}
	return "sqlite:" + path
}
