package testserver

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// mysqlAccounts runs at every start, before the first connection is accepted.
const mysqlAccounts = `CREATE USER IF NOT EXISTS '%[1]s'@'%%' IDENTIFIED BY '%[2]s';
GRANT ALL ON *.* TO '%[1]s'@'%%' WITH GRANT OPTION;
DROP USER IF EXISTS 'root'@'localhost', 'root'@'127.0.0.1', 'root'@'::1';
`

func mariadbRecipe(s *Server) (recipe, error) {
	program, err := find("mariadb")
	if err != nil {
		return recipe{}, err
	}
	installer, err := exec.LookPath(filepath.Join(filepath.Dir(program), "../bin/mariadb-install-db"))
	if err != nil {
		return recipe{}, fmt.Errorf("mariadb-install-db is %w: %w", ErrNotInstalled, err)
	}
	r := mysqlFamilyRecipe(s, program)
	r.setup = []string{
		installer, "--no-defaults", "--datadir=" + s.path("data"),
		"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve",
	}
	return r, nil
}

func mysqlRecipe(s *Server) (recipe, error) {
	program, err := find("mysql")
	if err != nil {
		return recipe{}, err
	}
	r := mysqlFamilyRecipe(s, program)
	r.setup = []string{program, "--no-defaults", "--datadir=" + s.path("data"), "--initialize-insecure"}
	// Without TLS, a Proxy can read the statements that pass through it.
	r.command = append(r.command, "--mysqlx=OFF", "--tls-version=")
	if !s.options.Durable {
		r.command = append(r.command, "--skip-log-bin")
	}
	return r, nil
}

func mysqlFamilyRecipe(s *Server, program string) recipe {
	command := []string{
		program, "--no-defaults", "--datadir=" + s.path("data"), "--init-file=" + s.path("accounts.sql"),
		"--bind-address=" + loopback, "--port=" + strconv.Itoa(s.port), "--socket=server.sock",
		"--skip-name-resolve", "--max-connections=500", "--max-allowed-packet=64M",
	}
	if !s.options.Durable {
		// 2 writes the log at each commit, and only leaves out the flush.
		command = append(command, "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0")
	}
	return recipe{
		url:     s.databaseURL("mysql", "", ""),
		files:   map[string]string{"accounts.sql": fmt.Sprintf(mysqlAccounts, administrator, s.password)},
		command: command,
		quit:    syscall.SIGKILL,
		ready:   ping,
	}
}
