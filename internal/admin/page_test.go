package admin_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/admin"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// TestPage has one browser, and for each story a window and a connector.
func TestPage(t *testing.T) {
	browser := startChromium(t)
	stories := map[string]func(*site){
		"SignIn":         signingIn,
		"ConnectionLost": losingTheConnection,
		"Steer":          steeringATask,
		"Reload":         reloading,
		"HundredTasks":   watchingAHundredTasks,
		"DeadLetters":    mendingDeadLetters,
		"Search":         searching,
		"SQL":            subscribingToAQuery,
		"Events":         subscribingToEvents,
		"Documents":      editingDocuments,
		"Unsaved":        keepingUnsavedChanges,
		"Looks":          lookingAtEveryTab,
	}
	if *picture != "" {
		stories["Picture"] = takingThePicture
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newSite(t, browser))
		})
	}
}

// markup would show as an element, and ask for a picture, if it were ever taken for HTML.
const markup = `<img src=planted.png><b>bold</b>`

// A site is a running connector on SQLite, and a window on its page.
type site struct {
	*window
	browser    context.Context
	db         *testserver.Database
	dir        string
	service    *connector.Service
	url, token string
}

func newSite(t *testing.T, browser context.Context) *site {
	return &site{window: &window{T: t}, browser: browser, db: testserver.SQLite(t), dir: t.TempDir()}
}

// task makes an event table of the task's name, and returns the task's section.
func (s *site) task(name string, settings ...string) string {
	s.db.Exec(s, "CREATE TABLE "+name+" (id integer PRIMARY KEY, name text)")
	return fmt.Sprintf("[%[1]s]\nEventTableType=add\nSQL=SELECT id, name FROM %[1]s\nDeleteEventSql=DELETE FROM %[1]s WHERE @Clause\nPrimaryKeys=id\n%s\n",
		name, strings.Join(settings, "\n"))
}

// insert adds the events from one id to another.
func (s *site) insert(table string, from, to int, name string) {
	s.Helper()
	_, err := s.db.DB.ExecContext(s.Context(), "WITH RECURSIVE n(i) AS (SELECT ? UNION ALL SELECT i+1 FROM n WHERE i < ?) INSERT INTO "+table+" SELECT i, ? FROM n", from, to, name)
	s.must(err)
}

func (s *site) count(table string) (rows int) {
	s.Helper()
	s.must(s.db.DB.QueryRowContext(s.Context(), "SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

func (s *site) drained(table string) {
	s.Helper()
	s.await(table+" to be drained", func() bool { return s.count(table) == 0 })
}

func (s *site) write(file, content string) {
	s.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, file), []byte(content), 0o600))
}

func (s *site) configuration() string {
	s.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, "connector.ini"))
	s.must(err)
	return string(content)
}

func (s *site) edit(old, replacement string) {
	s.Helper()
	s.write("connector.ini", strings.Replace(s.configuration(), old, replacement, 1))
}

// run starts the connector with the tasks among the sections.
func (s *site) run(sections string, tasks ...string) {
	s.Helper()
	list := ""
	for i, task := range tasks {
		list += fmt.Sprintf("%d=%s\n", i, task)
	}
	s.write("connector.ini", "[Connector]\nListen=127.0.0.1:0\n[FetchTasks]\nConnectionString="+s.db.URL+"\n"+list+sections)
	quiet := slog.New(slog.DiscardHandler)
	c, err := connector.Load(filepath.Join(s.dir, "connector.ini"), quiet)
	s.must(err)
	server, err := admin.Listen(s.Context(), c.Settings(), "test", quiet)
	s.must(err)
	serving, ended := make(chan *connector.Service, 1), make(chan struct{})
	var runErr error
	go func() {
		defer close(ended)
		_, runErr = c.Run(s.Context(), connector.RunOptions{Serve: func(service *connector.Service) (func(), error) {
			defer func() { serving <- service }()
			return func() {}, server.Serve(service)
		}})
	}()
	s.Cleanup(func() {
		<-ended
		server.Close()
		c.Close()
	})
	select {
	case s.service = <-serving:
	case <-ended:
		s.Fatal(runErr)
	}
	s.url = server.URL()
	s.token, err = admin.ReadToken(c.Settings(), quiet)
	s.must(err)
}

func (s *site) visit(fragment string) {
	s.Helper()
	s.window = openWindow(s.T, s.browser, strings.TrimSuffix(s.url, "/"))
	s.expect(s.url + fragment + " Failed to load resource: the server responded with a status of 401") // a browser cannot send the token for the page itself
	s.do(chromedp.Navigate(s.url + fragment))
}

// open signs in by link, and goes to a tab.
func (s *site) open(tab string) {
	s.Helper()
	s.visit("#token=" + s.token)
	s.click("nav a", tab)
}

// showsAsText is for a place where markup is due.
func (s *site) showsAsText(selector string) {
	s.Helper()
	s.see(selector, markup)
	s.holds("!document.querySelector('main img, main b, dialog img, dialog b')")
}

func signingIn(s *site) {
	s.run(s.task("Products"), "Products")
	s.visit("")
	s.expect("status of 401")
	s.fill("[name=token]", "not-the-token")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.see("[role=alert]", "That token is not right")
	s.miss("body", "Products")

	s.fill("[name=token]", s.token)
	s.click("button", "Sign in")
	s.see("h1", "Everything is in step")
	s.do(chromedp.Reload())
	s.see(row("Products"), "In step")

	s.click("button", "Sign out")
	s.do(chromedp.WaitVisible(chromedp.CSS("[name=token]")))
	s.holds("localStorage.length === 0 && !document.body.textContent.includes('Products')")
}

func losingTheConnection(s *site) {
	s.run(s.task("Products"), "Products")
	proxy := testserver.NewProxy(s, s.url)
	s.url = proxy.URL
	s.open("Tasks")
	s.see("#session", "In step")
	s.holds("location.hash === '#tasks'") // without the token

	s.expect("net::ERR_")
	proxy.Cut()
	s.see("[role=alert]", "The connection is lost")
	s.see("#session", "No connection")
	s.see(row("Products"), "Products")
	proxy.Restore()
	s.miss("[role=alert]", "")
	s.see("#session", "In step")
}
