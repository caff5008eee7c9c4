package testserver

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

func postgresRecipe(s *Server) (recipe, error) {
	program, err := find("postgres")
	if err != nil {
		return recipe{}, err
	}
	command := []string{
		program, "-D", s.path("data"), "-h", loopback, "-p", strconv.Itoa(s.port),
		"--unix_socket_directories=", "--max_connections=500",
	}
	if !s.options.Durable {
		// With mmap, a crash leaves no shared memory files outside the folder.
		command = append(command, "--fsync=off", "--full_page_writes=off", "--dynamic_shared_memory_type=mmap")
	}
	return recipe{
		url:   s.databaseURL("postgres", "postgres", "sslmode=disable"),
		files: map[string]string{"password": s.password},
		setup: []string{
			filepath.Join(filepath.Dir(program), "initdb"), "--pgdata", s.path("data"), "--no-sync",
			"--username", administrator, "--pwfile", s.path("password"), "--auth=scram-sha-256",
			"--encoding=UTF8", "--locale=C",
		},
		command: command,
		quit:    syscall.SIGQUIT,
		ready:   ping,
	}, nil
}

// PgBouncer starts a pooler in transaction mode in front of db, and returns db's URL
// through it. It hands out its connections in turn, so that code which leans on
// session state is found out.
func PgBouncer(t testing.TB, db *Database) string {
	t.Helper()
	s, err := start(t.Context(), "pgbouncer", Options{}, func(s *Server) (recipe, error) {
		return pgbouncerRecipe(s, db.URL)
	})
	require(t, err)
	t.Cleanup(s.Stop)
	return s.URL
}

const pgbouncerSettings = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
`

func pgbouncerRecipe(s *Server, databaseURL string) (recipe, error) {
	program, err := find("pgbouncer")
	if err != nil {
		return recipe{}, err
	}
	u, err := url.Parse(databaseURL)
	if err != nil {
		return recipe{}, err
	}
	password, _ := u.User.Password()
	files := map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgbouncerSettings, u.Hostname(), u.Port(), loopback, s.port),
		"users":         fmt.Sprintf("%q %q\n", u.User.Username(), password),
	}
	u.Host = s.address()
	return recipe{
		url:     u.String(),
		files:   files,
		command: []string{program, "pgbouncer.ini"},
		quit:    syscall.SIGKILL,
		ready:   ping,
	}, nil
}
