package amqp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	neturl "net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// manage calls the management API of a private server.
func manage(t *testing.T, server *testserver.Server, method, path, body string) *http.Response {
	api, err := neturl.Parse(server.URL)
	ok(t, err)
	address := "http://" + api.User.String() + "@127.0.0.1:" + api.Query().Get("management") + "/api/" + path
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	ok(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	return response
}

// withLateCommit calls f while the broker's process that records commits is held
// up, as it is now and then on a busy machine.
func withLateCommit(t *testing.T, server *testserver.Server, f func()) {
	var overview struct {
		Listeners []struct {
			Protocol string
			Port     int
		}
	}
	response := manage(t, server, http.MethodGet, "overview", "")
	defer response.Body.Close()
	ok(t, json.NewDecoder(response.Body).Decode(&overview))
	var port int
	for _, l := range overview.Listeners {
		if l.Protocol == "clustering" {
			port = l.Port
		}
	}
	uri, err := amqp091.ParseURI(server.URL)
	ok(t, err)
	erl := exec.CommandContext(t.Context(), "erl", "-noshell", "-sname", "test@localhost", "-dist_listen", "false",
		"-start_epmd", "false", "-erl_epmd_port", fmt.Sprint(port), "-setcookie", uri.Password, "-eval",
		`P = {mnesia_recover, rabbit@localhost}, sys:suspend(P), io:get_line("held\n"), sys:resume(P), halt().`)
	erl.Dir = t.TempDir()
	in, err := erl.StdinPipe()
	ok(t, err)
	out, err := erl.StdoutPipe()
	ok(t, err)
	ok(t, erl.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	same(t, line, "held\n")
	f()
	ok(t, in.Close())
	ok(t, erl.Wait())
}

// Each case has a crash of its own, since one write to disk would save them all.
// The peer stands for a process that was killed just after it had declared.
func TestCrashAfterDeclaration(t *testing.T) {
	t.Parallel()
	server := testserver.PrivateServer(t, "rabbitmq")
	url, _, _ := strings.Cut(server.URL, "?")
	c := settings(url)
	t.Run("queue", func(t *testing.T) {
		p := newPeer(t, url)
		withLateCommit(t, server, func() { p.declare("q", nil) })
		ok(t, apply(t.Context(), open(t, c), adds(invoices, "a")))
		server.Crash()
		ok(t, server.Start(t.Context()))
		same(t, waiting(t, c, "q"), "1 true")
	})
	t.Run("binding", func(t *testing.T) {
		p, s := newPeer(t, url), durable("late")
		p.declare(s.Queue, nil)
		ok(t, p.ExchangeDeclare(c.eventExchange(), amqp091.ExchangeDirect, true, false, false, false, nil))
		withLateCommit(t, server, func() { ok(t, p.QueueBind(s.Queue, partLow, c.eventExchange(), false, nil)) })
		ok(t, Subscribe(t.Context(), c, s, nil))
		server.Crash()
		ok(t, server.Start(t.Context()))
		announce(t, c, partLow, "a")
		same(t, waiting(t, c, s.Queue), "1 true")
	})
}

func TestWarnsOfAQueueThatWentMissing(t *testing.T) {
	t.Parallel()
	url := testserver.RabbitMQ(t)
	c, p := settings(url), newPeer(t, url)
	c.DefaultReadQueue = "in"
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	s, consumer := open(t, c), consume(t, c, ConsumerOptions{Log: logger})
	s.publisher.roster.log = logger
	ok(t, apply(t.Context(), s, adds(invoices, "a")))
	drain(t, consumer)
	same(t, log.String(), "")

	p.remove("q")
	p.remove("in")
	retry(t, func() error { return apply(t.Context(), s, adds(invoices, "b")) })
	consumer.session.Swap(nil).close()
	drain(t, consumer)
	same(t, strings.Count(log.String(), "level=WARN"), 2)
	same(t, strings.Contains(log.String(), "queue=q\n") && strings.Contains(log.String(), "queue=in\n"), true)
}
