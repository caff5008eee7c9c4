package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func (s *scenario) startRabbitMQ(ts *testscript.TestScript) {
	address := testserver.RabbitMQ(s.t)
	s.keepSecret(address)
	ts.Setenv("AMQP", address)
}

func (s *scenario) startActiveMQ(ts *testscript.TestScript) {
	address, _, prefix := testserver.ActiveMQ(s.t)
	s.keepSecret(address)
	ts.Setenv("STOMP", address)
	ts.Setenv("PREFIX", prefix)
}

// amqp is another application on the broker.
func amqp(ts *testscript.TestScript, args []string) {
	conn, err := amqp091.Dial(ts.Getenv("AMQP"))
	ts.Check(err)
	defer conn.Close()
	channel, err := conn.Channel()
	ts.Check(err)
	switch verb, place := args[0], args[1]; {
	case verb == "declare":
		_, err = channel.QueueDeclare(place, true, false, false, false, nil)
		ts.Check(err)
		for _, topic := range args[2:] {
			ts.Check(channel.QueueBind(place, topic, "amq.topic", false, nil))
		}
	case verb == "send" && len(args) > 2:
		sendMessage(ts, channel, "", place, args[2], args[3:])
	case verb == "event" && len(args) > 2:
		sendMessage(ts, channel, "tablefeed.events", place, args[2], args[3:])
	case verb == "take" && len(args) == 3:
		takeMessages(ts, conn, place, number(ts, args[2]))
	default:
		ts.Fatalf("usage: amqp declare QUEUE TOPIC... | amqp send|event QUEUE|TYPE BODY HEADER=VALUE... | amqp take QUEUE N")
	}
}

func sendMessage(ts *testscript.TestScript, channel *amqp091.Channel, exchange, key, body string, headers []string) {
	message := amqp091.Publishing{Headers: amqp091.Table{}, Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, "=")
		message.Headers[name] = value
	}
	ts.Check(channel.Confirm(false))
	confirm, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, message)
	ts.Check(err)
	if !confirm.Wait() {
		ts.Fatalf("the broker declined the message")
	}
}

// takeMessages waits for n messages, prints them, and wants the queue to be empty then.
func takeMessages(ts *testscript.TestScript, conn *amqp091.Connection, queue string, n int) {
	out, taken := ts.Stdout(), 0
	until(ts, fmt.Sprint(n, " messages in ", queue), func() bool {
		channel, err := conn.Channel()
		ts.Check(err)
		defer channel.Close()
		for {
			m, found, err := channel.Get(queue, true) // The queue may not exist yet.
			if !found {
				return err == nil && taken >= n
			}
			delete(m.Headers, "x-death")
			headers, err := json.Marshal(m.Headers)
			ts.Check(err)
			fmt.Fprintf(out, "priority=%d mode=%d %s %s\n", m.Priority, m.DeliveryMode, headers, strings.Join(strings.Fields(string(m.Body)), " "))
			taken++
		}
	})
	if taken != n {
		ts.Fatalf("%s had %d messages, want %d", queue, taken, n)
	}
}

// stomp prints the next N messages of a queue, each on one line.
func (s *scenario) stomp(ts *testscript.TestScript, args []string) {
	address := s.keepSecret(ts.Getenv("STOMP"))
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", address.Host)
	ts.Check(err)
	defer conn.Close()
	ts.Check(conn.SetDeadline(time.Now().Add(patience)))
	password, _ := address.User.Password()
	fmt.Fprintf(conn, "CONNECT\nlogin:%s\npasscode:%s\n\n\x00SUBSCRIBE\ndestination:/queue/%s\n\n\x00", address.User.Username(), password, args[0])
	frames := bufio.NewReader(conn)
	for left := number(ts, args[1]); left > 0; {
		frame, err := frames.ReadString(0)
		ts.Check(err)
		head, body, _ := strings.Cut(strings.Trim(frame, "\n\x00"), "\n\n")
		if lines := strings.Split(head, "\n"); lines[0] == "MESSAGE" {
			slices.Sort(lines[1:])
			fmt.Fprintln(ts.Stdout(), strings.Join(append(lines[1:], strings.Fields(body)...), " "))
			left--
		}
	}
}

// eventually repeats a command until what it prints matches a pattern.
func eventually(ts *testscript.TestScript, args []string) {
	pattern, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	until(ts, args[0], func() bool {
		_ = ts.Exec(args[1], args[2:]...) // Its status may be the very thing that is to change.
		return pattern.MatchString(ts.ReadFile("stdout"))
	})
}
