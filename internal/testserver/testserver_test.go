package testserver_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func count(t *testing.T, databaseURL string) (n int, err error) {
	t.Helper()
	db, err := testserver.Connect(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM things").Scan(&n)
	return n, err
}

func fill(t *testing.T, db *testserver.Database) {
	t.Helper()
	db.Exec(t, "CREATE TABLE things (name TEXT)", "INSERT INTO things VALUES ('商品😀')")
}

func wantFilled(t *testing.T, databaseURL string) {
	t.Helper()
	if n, err := count(t, databaseURL); n != 1 || err != nil {
		t.Fatalf("got %d rows, %v; want 1", n, err)
	}
}

func TestDatabasesAreSeparate(t *testing.T) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		fill(t, db)
		wantFilled(t, db.URL)
		if _, err := count(t, testserver.New(t, db.Server).URL); err == nil {
			t.Error("a second database has the first one's table")
		}
	})
}

func TestUsers(t *testing.T) {
	for _, server := range []string{"postgres", "mariadb", "mysql"} {
		t.Run(server, func(t *testing.T) {
			db := testserver.New(t, server)
			fill(t, db)
			name, userURL := db.NewUser(t)
			if _, err := count(t, userURL); err == nil {
				t.Error("a new user can read without a grant")
			}
			db.Exec(t, "GRANT SELECT ON things TO "+name)
			wantFilled(t, userURL)

			u, _ := url.Parse(userURL)
			u.User = url.UserPassword(name, "wrong")
			if _, err := count(t, u.String()); err == nil {
				t.Error("a wrong password was accepted")
			}
		})
	}
}

func TestDropEndsOpenTransactions(t *testing.T) {
	for _, server := range []string{"postgres", "mariadb", "mysql"} {
		t.Run(server, func(t *testing.T) {
			testserver.New(t, server) // skips where the subtest would
			outer, databaseURL := t, ""
			t.Run("leaves a lock", func(t *testing.T) {
				db := testserver.New(t, server)
				databaseURL = db.URL
				fill(t, db)
				tx, err := db.DB.BeginTx(outer.Context(), nil)
				if err == nil {
					_, err = tx.ExecContext(outer.Context(), "DELETE FROM things")
				}
				if err != nil {
					t.Fatal(err)
				}
			})
			if _, err := count(t, databaseURL); err == nil {
				t.Error("the database outlived its test")
			}
		})
	}
}

func TestCrashKeepsCommittedData(t *testing.T) {
	for _, server := range []string{"postgres", "mariadb", "mysql"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			db := testserver.Private(t, server)
			fill(t, db)
			db.Crash(t)
			if _, err := count(t, db.URL); err == nil {
				t.Fatal("the server answers after its crash")
			}
			db.Start(t)
			wantFilled(t, db.URL)
			db.Exec(t, "DELETE FROM things")
		})
	}
}

func TestPgBouncer(t *testing.T) {
	db := testserver.Postgres(t)
	fill(t, db)
	wantFilled(t, testserver.PgBouncer(t, db))
}

func TestOpenSearchDropsItsIndex(t *testing.T) {
	status := func(t *testing.T, method, url string) int {
		req, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return resp.StatusCode
	}
	server, _ := testserver.OpenSearch(t)
	var index string
	t.Run("creates it", func(t *testing.T) {
		_, index = testserver.OpenSearch(t)
		if got := status(t, http.MethodPut, server+"/"+index); got != http.StatusOK {
			t.Errorf("create: status %d", got)
		}
	})
	if got := status(t, http.MethodHead, server+"/"+index); got != http.StatusNotFound {
		t.Errorf("after the test: status %d, want 404", got)
	}
}

// again runs one test of this program in a process of its own.
func again(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "TESTSERVER_CHILD=1"), env...)
	return cmd
}

func TestMissingServer(t *testing.T) {
	if os.Getenv("TESTSERVER_CHILD") != "" {
		testserver.OpenSearch(t)
		return
	}
	for required, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		out, _ := again(t, "PATH=", "TABLEFEED_SERVERS="+t.TempDir(), "TABLEFEED_OPENSEARCH_URL=",
			"TABLEFEED_REQUIRE_SERVERS="+required).CombinedOutput()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), "opensearch is not installed") {
			t.Errorf("TABLEFEED_REQUIRE_SERVERS=%s: want %s and the server's name, got %q", required, want, out)
		}
	}
}

func TestServerDiesWithItsParent(t *testing.T) {
	if os.Getenv("TESTSERVER_CHILD") != "" {
		u, _ := url.Parse(testserver.Private(t, "postgres").URL)
		fmt.Println("address", u.Host)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	testserver.Private(t, "postgres") // skips where the child would
	child := again(t)
	_, _ = child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	var address string
	for lines := bufio.NewScanner(out); address == "" && lines.Scan(); {
		_, _ = fmt.Sscanf(lines.Text(), "address %s", &address)
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// A client that PostgreSQL accepts while it shuts down is left to time out, so
	// ask whether it offers TLS, and know by the answer that we are in.
	if _, err := conn.Write([]byte{0, 0, 0, 8, 4, 210, 22, 47}); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	_ = child.Process.Kill()
	_ = child.Wait()
	// Shorter than the minute after which PostgreSQL gives up on a client that says nothing.
	_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the server still runs")
	}
}
