package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// The queues of a trial. tablefeed writes three, and reads the first into the index.
const (
	relayQueue   = "relay"
	witnessQueue = "witness" // gets the same events, from a second sink of the task
	watchQueue   = "watch"   // gets the rows of history, from a subscription that only reads
	idleQueue    = "idle"
)

// Every broker that lists Product reads it, so Witness is given a queue that stays empty.
const brokerSettings = `
[Broker]
Type=amqp
URL=%[1]s
Timeout=${TIMEOUT}
Prefetch=${BATCH_SIZE}
DefaultWriteQueue=` + relayQueue + `
DefaultReadQueue=` + relayQueue + `
Documents=Product,Change

[Witness]
Type=amqp
URL=%[1]s
Timeout=${TIMEOUT}
DefaultWriteQueue=` + witnessQueue + `
DefaultReadQueue=` + idleQueue + `
Documents=Product

[Product]
Write=true
Read=true
Sink=Out

[Change]
Write=true
`

func TestTortureBroker(t *testing.T) {
	install(t)
	chooseSeed(t)
	began := time.Now()
	q := quota{load: load{rate: 500, largest: 8}, kills: 8, events: 500, faults: []fault{brokerCrash, sinkSilence}}
	if *full {
		q = quota{load: load{rate: 2000, largest: 100}, kills: 35, events: 30_000}
		for range 3 {
			q.faults = append(q.faults, brokerCrash, sinkSilence, sinkSilence)
		}
	}
	tr := newBrokerTrial(t)
	tr.endure(newApplication(tr.shop, q.load, 0), newRandom(t, "rounds"), q, func() bool { return false })
	tr.tablefeed("run", "--once") // Its reader may find the queue empty before its writer is done.
	tr.conclude()
	if left := tr.broker.take(t, relayQueue); len(left) > 0 {
		t.Errorf("%d messages are still waiting", len(left))
	}

	n := tr.tally
	fmt.Println("\n| Events | Kills | Broker crashes | Silences | Repeats | Lost | Wrong | Extra |")
	fmt.Println("| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	fmt.Printf("| %d | %d | %d | %d | %d | %d | %d | %d |\n",
		n.events, n.kills, n.crashes, n.silences, len(tr.broker.witnessed)-n.events, n.lost, n.wrong, n.extra)
	fmt.Printf("\nSeed %d, in %s. There were also %d stops by SIGTERM.\n\n", *seed, time.Since(began).Round(time.Second), n.stops)

	if !t.Failed() {
		tr.plantInQueues()
	}
}

// newBrokerTrial puts a queue between the event table and the embedded index.
func newBrokerTrial(t *testing.T) *trial {
	tr := newTrial(t, engine{server: "postgres", dialect: postgres}, nil, appended, "embedded")
	server := testserver.PrivateServer(t, "rabbitmq")
	uri, err := amqp091.ParseURI(server.URL)
	check(t, err)
	tr.broker = &broker{server: server, network: testserver.NewProxy(t, uri.String())}

	path := filepath.Join(tr.dir, "connector.ini")
	text, err := os.ReadFile(path)
	check(t, err)
	settings := override(string(text), "Events", []string{"Sink=Broker,Witness", "Document=Product"})
	check(t, os.WriteFile(path, fmt.Appendf([]byte(settings), brokerSettings, tr.broker.network.URL), 0o600))
	tr.tablefeed("subscription", "add", "History", "--broker", "Broker", "--queue", watchQueue, "--document", "Change",
		"--sql", "SELECT seq FROM history", "--keys", "seq", "--schedule", "@every 200ms")
	return tr
}

// plantInQueues shows that the audit notices a message that goes missing from any one queue.
func (tr *trial) plantInQueues() {
	for i, queue := range []string{relayQueue, witnessQueue, watchQueue} {
		tr.broker.collect(tr.t)
		tr.shop.Exec(tr.t, fmt.Sprintf("INSERT INTO products VALUES (%d, %[1]d, 'stolen')", -1-i))
		tr.tablefeed("run", "--once", "--task", "Events")
		tr.tablefeed("run", "--once", "--task", "History")
		tr.broker.take(tr.t, queue)
	}
	tr.tablefeed("run", "--once")
	expect(tr.t, tr.audit(), []string{"-1", "-2", "-3"}, nil, nil)
}
