package testserver_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func channel(t *testing.T, amqpURL string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(amqpURL)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return conn, ch
}

func TestVirtualHostsAreSeparate(t *testing.T) {
	_, first := channel(t, testserver.RabbitMQ(t))
	_, err := first.QueueDeclare("things", true, false, false, false, nil)
	must(t, err)
	_, second := channel(t, testserver.RabbitMQ(t))
	if _, err := second.QueueDeclarePassive("things", true, false, false, false, nil); err == nil {
		t.Error("a second virtual host has the first one's queue")
	}
}

func TestRabbitMQBlocksAndSurvivesACrash(t *testing.T) {
	s := testserver.PrivateServer(t, "rabbitmq")
	conn, ch := channel(t, s.URL)
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	_, err := ch.QueueDeclare("things", true, false, false, false, nil)
	must(t, err)
	must(t, ch.Confirm(false))

	must(t, s.MemoryAlarm(t.Context(), true))
	confirm, err := ch.PublishWithDeferredConfirm("", "things", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	must(t, err)
	if !(<-blocked).Active {
		t.Fatal("the alarm did not block the publisher")
	}
	must(t, s.MemoryAlarm(t.Context(), false))
	if !confirm.Wait() {
		t.Fatal("the message was not confirmed")
	}

	s.Crash()
	if _, err := amqp.Dial(s.URL); err == nil {
		t.Fatal("a crashed broker answers")
	}
	must(t, s.Start(t.Context()))
	_, ch = channel(t, s.URL)
	if _, found, err := ch.Get("things", true); !found {
		t.Fatalf("the message is gone: %v", err)
	}
}
