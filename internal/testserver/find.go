package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// ErrNotInstalled is the cause when a server's programs are not on this machine.
var ErrNotInstalled = errors.New("not installed")

// Installed is nil if the programs of the server are found. It knows the Shared
// servers and "pgbouncer".
func Installed(server string) error {
	_, err := find(server)
	return err
}

// find gives the real path of the server's main program.
func find(server string) (string, error) {
	var places []string
	switch server {
	case "postgres":
		places, _ = filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
		slices.Reverse(places) // newest first
		places = slices.Insert(places, 0, "postgres")
	case "mariadb":
		places = []string{"mariadbd", "/usr/sbin/mariadbd"}
	case "mysql":
		places = append(inPrefixes("mysql/bin/mysqld"), "mysqld", "/usr/sbin/mysqld")
	case "opensearch":
		places = append(inPrefixes("opensearch/libexec/opensearch/bin/opensearch"), "opensearch")
	case "meilisearch":
		places = append(inPrefixes("meilisearch/bin/meilisearch"), "meilisearch")
	case "rabbitmq":
		// The one on Debian's PATH is a wrapper that switches to the system's user.
		places = []string{"/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server"}
	case "activemq":
		if _, err := os.Stat(filepath.Join(activemqHome, "bin/activemq.jar")); err == nil {
			places = []string{"java"}
		}
	case "pgbouncer":
		places = []string{"pgbouncer", "/usr/sbin/pgbouncer"}
	}
	for _, place := range places {
		path, err := exec.LookPath(place)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		// MariaDB installs a link named mysqld.
		if err == nil && (server != "mysql" || filepath.Base(path) != "mariadbd") {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w; `make servers` installs it", server, ErrNotInstalled)
}

// inPrefixes lists where scripts/install-servers.sh may have put the file.
func inPrefixes(name string) []string {
	if dir := os.Getenv("TABLEFEED_SERVERS"); dir != "" {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		return []string{path}
	}
	paths := []string{filepath.Join("/opt/tablefeed-servers", name)}
	if cache, err := os.UserCacheDir(); err == nil && os.Geteuid() != 0 {
		paths = slices.Insert(paths, 0, filepath.Join(cache, "tablefeed-servers", name))
	}
	return paths
}
