package database

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/config"
)

const (
	maxODBCFile = 1 << 20
	spellOutDSN = "write Driver={PostgreSQL};Server=…;Database=…;UID=…;PWD=… instead"
)

// odbcFiles returns where unixODBC looks for data sources and for drivers. The
// user's file comes before the system's.
func odbcFiles() (sources, drivers []string) {
	home, _ := os.UserHomeDir()
	system := cmp.Or(os.Getenv("ODBCSYSINI"), "/etc")
	sources = []string{cmp.Or(os.Getenv("ODBCINI"), filepath.Join(home, ".odbc.ini")), filepath.Join(system, "odbc.ini")}
	drivers = []string{filepath.Join(home, ".odbcinst.ini"), resolve(cmp.Or(os.Getenv("ODBCINSTINI"), "odbcinst.ini"), system)}
	return sources, drivers
}

// dataSource returns the settings of a DSN by lower-case name.
func dataSource(name string) (map[string]string, error) {
	files, _ := odbcFiles()
	pairs, err := odbcSection(files, name)
	switch {
	case err != nil:
		return nil, err
	case pairs == nil && runtime.GOOS == "windows":
		return nil, errors.New("data sources (DSN=) in the Windows registry are not read; " + spellOutDSN)
	case pairs == nil:
		return nil, fmt.Errorf("the data source that DSN= names is not in %s; name its file in the variable ODBCINI, or %s", strings.Join(files, " or "), spellOutDSN)
	case pairs["driver"] == "":
		return nil, errors.New("the data source that DSN= names has no Driver; add one to its section in odbc.ini")
	}
	return pairs, nil
}

// driverDialect tells the kind of database from a driver's name or library, and
// failing that from the library that odbcinst.ini gives for the name.
func driverDialect(driver string) (*Dialect, error) {
	if d := dialectNamed(driver); d != nil {
		return d, nil
	}
	_, files := odbcFiles()
	pairs, err := odbcSection(files, driver)
	if d := dialectNamed(cmp.Or(pairs["driver64"], pairs["driver"])); d != nil || err != nil {
		return d, err
	}
	return nil, errors.New("the Driver is for another database; PostgreSQL, MySQL, MariaDB and SQLite are supported")
}

func dialectNamed(driver string) *Dialect {
	// A library's folder says nothing about it.
	driver = strings.ToLower(driver[strings.LastIndexAny(driver, `/\`)+1:])
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(driver, word) })
	}
	switch {
	case has("postgres", "psql"):
		return Postgres
	case has("mysql", "maria", "myodbc", "maodbc"):
		return MySQL
	case has("sqlite"):
		return SQLite
	}
	return nil
}

// odbcSection returns the settings that have a value in the first of the files
// that has the section, or nil. A file that cannot be read is an error, because
// the next one may lead to another database.
func odbcSection(files []string, name string) (map[string]string, error) {
	for _, file := range files {
		text, err := config.ReadText(config.Path(file), maxODBCFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the ODBC settings: %w", err)
		}
		if pairs := sectionOf(text, name); pairs != nil {
			return pairs, nil
		}
	}
	return nil, nil
}

// sectionOf keeps values as they are, as unixODBC does: quotes, # and ; may be
// part of a password.
func sectionOf(text, name string) (pairs map[string]string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if rest, isHeader := strings.CutPrefix(line, "["); isHeader {
			if pairs != nil {
				break
			}
			if header, _, _ := strings.Cut(rest, "]"); strings.EqualFold(strings.TrimSpace(header), name) {
				pairs = map[string]string{}
			}
			continue
		}
		// A comment becomes a key that starts with # or ;, which nothing asks for.
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		if pairs != nil && value != "" && pairs[key] == "" {
			pairs[key] = value
		}
	}
	return pairs
}
