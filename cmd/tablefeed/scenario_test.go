package main

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

const (
	scenarios = "../../testdata"
	// sqliteOnly starts a line of a script whose subject is the same on every database.
	sqliteOnly = "# SQLite only"
	// wrongPassword is $WRONG_PASSWORD, which no server accepts and no output may hold.
	wrongPassword = "n0t-the-passw0rd"
)

// TestMain makes the test binary act as tablefeed when it is called by that name,
// so that the race detector also watches the commands.
func TestMain(m *testing.M) {
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "tablefeed" {
		main()
	}
	testserver.Main(m)
}

// TestScenarios runs each folder of testdata, whose README describes the scripts.
func TestScenarios(t *testing.T) {
	t.Parallel()
	folders, err := os.ReadDir(scenarios)
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		t.Run(folder.Name(), func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(scenarios, folder.Name(), "script.txt")
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			run := func(t *testing.T, db *testserver.Database) { runScript(t, db, file) }
			if strings.Contains(string(script), sqliteOnly) {
				run(t, testserver.SQLite(t))
			} else {
				testserver.EachDatabase(t, run)
			}
		})
	}
}

// A scenario is one script on one database.
type scenario struct {
	t       testing.TB
	db      *testserver.Database
	secrets []string

	receiver *receiver
	standIn  *idoltest.Server
}

func runScript(t *testing.T, db *testserver.Database, file string) {
	s := &scenario{db: db, secrets: []string{wrongPassword}}
	deadline, _ := t.Deadline()
	testscript.Run(t, testscript.Params{
		Files:     []string{file},
		Deadline:  deadline,
		Condition: s.condition,
		Setup: func(env *testscript.Env) error {
			s.t = env.T().(testing.TB)
			s.setEnvironment(env)
			return copyFiles(env.WorkDir, filepath.Dir(file))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tablefeed": command(0, s.tablefeed), "exit": command(2, s.exit), "refused": command(1, s.refused), "sigterm": command(0, sigterm),
			"sql": command(1, s.sql), "fill": command(4, s.fill), "rows": command(2, s.rows), "await": command(2, s.await),
			"server": command(1, s.server), "opensearch": command(1, s.opensearch),
			"meilisearch": command(1, s.meilisearch), "webhook": command(1, s.webhook), "idol": command(1, s.idol), "logged": command(2, s.logged),
			"amqp": command(2, amqp), "stomp": command(2, s.stomp), "eventually": command(2, eventually),
			"use": command(1, use), "edit": command(3, edit), "vary": command(2, vary), "repeat": command(3, repeat),
			"resave": command(2, resave), "cmpjson": command(2, cmpJSON),
		},
	})
}

// command adapts one that takes at least so many arguments and has no negation.
func command(least int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes at least %d arguments, and no !", least)
		}
		run(ts, args)
	}
}

func (s *scenario) condition(name string) (bool, error) {
	if name == "mysql" {
		return s.db.Server == "mysql" || s.db.Server == "mariadb", nil
	}
	if name != "postgres" && name != "sqlite" {
		return false, errors.New("unknown condition")
	}
	return s.db.Server == name, nil
}

// raceOptions end a command at its first race, and spare it the second's wait at exit.
const raceOptions = "halt_on_error=1 atexit_sleep_ms=0"

func (s *scenario) setEnvironment(env *testscript.Env) {
	env.Setenv("PATH", filepath.Dir(install(s.t))+string(filepath.ListSeparator)+env.Getenv("PATH"))
	env.Setenv("GORACE", raceOptions)
	env.Setenv("WRONG_PASSWORD", wrongPassword)
	env.Setenv("DATABASE", s.db.URL)
	env.Setenv("DB_NAME", s.db.Name)
	if s.db.Server != "sqlite" {
		s.setSignIn(env.Setenv, s.db.URL)
	}
}

func (s *scenario) setSignIn(setenv func(name, value string), address string) {
	u := s.keepSecret(address)
	password, _ := u.User.Password()
	setenv("DB_HOST", u.Hostname())
	setenv("DB_PORT", u.Port())
	setenv("DB_USER", u.User.Username())
	setenv("DB_PASSWORD", password)
}

// keepSecret makes it a failure for a command to print the password of address.
func (s *scenario) keepSecret(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil {
		s.t.Fatal(err)
	}
	if password, _ := u.User.Password(); password != "" {
		s.secrets = append(s.secrets, password)
	}
	return u
}

// install returns a path under which the test binary is tablefeed.
func install(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "tablefeed"+strings.TrimPrefix(filepath.Ext(self), ".test"))
	if err := os.Symlink(self, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// copyFiles leaves the files that are already there as they are.
func copyFiles(to, from string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		target := filepath.Join(to, entry.Name())
		if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(target, content, 0o600); err != nil {
			return err
		}
	}
	return err
}
