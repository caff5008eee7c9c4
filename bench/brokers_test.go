package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestQueueMustHoldEachRowOnce(t *testing.T) {
	b := &brokerBench{sinkBench: &sinkBench{table: &table{articles: texts}}, queue: queue(testserver.RabbitMQ(t))}
	for want, c := range map[string]struct {
		ids  []int
		mode uint8
	}{
		"<nil>":                     {[]int{1, 2, 3}, amqp091.Persistent},
		"has 2 messages":            {[]int{1, 3}, amqp091.Persistent},
		"1 documents never arrived": {[]int{1, 3, 3}, amqp091.Persistent},
		"not persistent":            {[]int{1, 2, 3}, amqp091.Transient},
	} {
		b.messages = nil
		for _, id := range c.ids {
			b.record(&amqp091.Delivery{Headers: amqp091.Table{"Reference": fmt.Sprint(id)}, DeliveryMode: c.mode, Body: fieldsOf(texts[id-1])})
		}
		if _, err := b.publish(t.Context(), &trial{entry: entry{rows: 3}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %s", c, err, want)
		}
	}
}
