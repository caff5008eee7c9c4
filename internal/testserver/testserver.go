// Package testserver gives tests and benchmarks real databases, search servers and brokers.
//
// A server is started on first use, once for each test process, on 127.0.0.1 and
// in a scratch folder. It ends with that process, however the process ends. Its
// programs are looked for on PATH, in Debian's places, and in the folder that
// TABLEFEED_SERVERS names, where `make servers` installs them.
//
// TABLEFEED_POSTGRES_URL, TABLEFEED_MARIADB_URL, TABLEFEED_MYSQL_URL,
// TABLEFEED_OPENSEARCH_URL and TABLEFEED_MEILISEARCH_URL name servers that already
// run; the user in the URL must be an administrator, and for Meilisearch the password
// is the master key. TABLEFEED_RABBITMQ_URL ends with ?management=PORT, and
// TABLEFEED_ACTIVEMQ_URL, a stomp:// address, with ?openwire=PORT. The withservers
// command sets them all, so that all packages share one server of each kind.
//
// A test whose server is not installed is skipped, or fails if
// TABLEFEED_REQUIRE_SERVERS is 1.
package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
)

// Shared lists the servers that tests can share, each in a database or index of its own.
var Shared = []string{"postgres", "mariadb", "mysql", "opensearch", "meilisearch", "rabbitmq", "activemq"}

// Variable is the environment variable that names a running server of this kind.
func Variable(server string) string {
	return "TABLEFEED_" + strings.ToUpper(server) + "_URL"
}

// Required reports whether a missing server is an error rather than a reason to skip.
func Required() bool { return os.Getenv("TABLEFEED_REQUIRE_SERVERS") == "1" }

// Main runs the tests, stops the servers that they started, and exits. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, s := range onDemand {
		s.once.Do(func() {})
		if s.server != nil {
			s.server.Stop()
		}
	}
	os.Exit(code)
}

type lazyServer struct {
	once   sync.Once
	server *Server
	err    error
}

var onDemand = map[string]*lazyServer{
	"postgres": {}, "mariadb": {}, "mysql": {}, "opensearch": {}, "meilisearch": {}, "rabbitmq": {}, "activemq": {},
}

// sharedURL is the administrator's URL of the server that this process uses.
func sharedURL(t testing.TB, server string) string {
	t.Helper()
	if url := os.Getenv(Variable(server)); url != "" {
		return url
	}
	s := onDemand[server]
	s.once.Do(func() { s.server, s.err = Start(context.Background(), server, Options{}) })
	require(t, s.err)
	return s.server.URL
}

// require ends the test if its server did not start.
func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && !Required() {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// freshName is valid, without quotes, as the name of a database, a user or an index.
func freshName() string { return "test_" + strings.ToLower(rand.Text()[:12]) }
