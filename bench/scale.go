package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"

	"github.com/rabbitmq/amqp091-go"
)

// targetGrowth is the most that an item may cost at ten times the size, over its cost at the usual one.
const targetGrowth = 1.25

// A scaleBench is what the trials of -scale share.
type scaleBench struct{ brokerBench }

func runScale(ctx context.Context, o options) error {
	program, err := locate(o.bin, "tablefeed")
	if err != nil {
		return err
	}
	b, usual := &scaleBench{brokerBench{sinkBench: &sinkBench{program: program}}}, cmp.Or(o.rows, 10_000)
	var trials []*trial
	add := func(name, title string, run func(context.Context, *trial, string) (result, error)) {
		inState := func(ctx context.Context, t *trial) (r result, err error) {
			if err := b.fill(ctx, t.rows); err != nil {
				return r, err
			}
			err = inFolder(func(state string) (err error) { r, err = run(ctx, t, state); return err })
			return r, err
		}
		for _, rows := range []int{usual, 10 * usual} {
			trials = append(trials, &trial{name: name, run: inState, entry: entry{contender: contender{title: title}, rows: rows}})
		}
	}
	add("store", "storing dead letters", b.setAside)
	add("retry", "`dead-letters retry --all`", b.retry)
	add("status", "`status`, with so many events and dead letters", b.status)
	add("api", "the first `/api/tasks` and `/api/dead-letters`, likewise", b.api)
	add("metrics", "the first `/metrics`, likewise", b.metrics)
	add("subscription", "first pass of a SQL subscription that only reads, to RabbitMQ", b.subscription)
	add("events", "a durable event subscription, from RabbitMQ to a webhook", b.events)
	if trials, err = choose(o.only, trials); err != nil {
		return err
	}
	table, stop, err := startTable(ctx, o.server, 10*usual, 3*tableBytes(o.server))
	if err != nil {
		return err
	}
	defer stop()
	b.table = table
	fmt.Println("| case | items | µs each | bytes of memory each | MiB | time ratio | memory ratio | target |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |")
	for _, pair := range slices.Collect(slices.Chunk(trials, 2)) {
		if name := pair[0].name; b.queue == "" && (name == "subscription" || name == "events") {
			var stop func()
			if b.queue, stop, err = startQueue(ctx); err != nil {
				return err
			}
			defer stop()
		}
		if err := runTrials(ctx, pair, o.rounds); err != nil {
			return err
		}
		reportScale(os.Stdout, &pair[0].entry, &pair[1].entry)
	}
	fmt.Printf("\n%s %s; %d cores; rounds: %d. Times are medians, and memory is the highest peak. "+
		"A ratio is an item's cost at the larger size over that at the smaller.\n", o.server, b.version, runtime.NumCPU(), o.rounds)
	return nil
}

func reportScale(out io.Writer, small, large *entry) {
	each := func(e *entry) (micros, bytes float64) {
		return 1e6 / e.rate(), e.summary().peakMiB * (1 << 20) / float64(e.rows)
	}
	cells := func(e *entry) string {
		micros, bytes := each(e)
		return fmt.Sprintf("%s | %.1f | %s | %.0f", grouped(float64(e.rows)), micros, grouped(bytes), e.summary().peakMiB)
	}
	smallTime, smallMemory := each(small)
	largeTime, largeMemory := each(large)
	time, memory := largeTime/smallTime, largeMemory/smallMemory
	fmt.Fprintf(out, "| %s | %s | | | |\n", small.title, cells(small))
	fmt.Fprintf(out, "| | %s | %.2f | %.2f | within %gx: %s |\n", cells(large), time, memory, targetGrowth, verdict(max(time, memory) <= targetGrowth))
}

// command is tablefeed with a state that the next command finds again.
func (b *scaleBench) command(state, settings, template string, args ...string) contender {
	return contender{program: b.program, args: append(args, "-c", settings), settings: settings, template: template, job: job{State: state}}
}

// into runs the command until it exits, and wants so many documents from it.
func (b *scaleBench) into(ctx context.Context, c contender, documents int) (result, error) {
	tally := newStandIn(documents, b.articles)
	server := httptest.NewServer(tally)
	defer server.Close()
	r, err := measure(ctx, c, b.url, server.URL, awaitExit)
	return r, cmp.Or(err, tally.complete())
}

// counts has status confirm the backlog and the dead letters.
func (b *scaleBench) counts(ctx context.Context, state string, backlog, letters int) (r result, err error) {
	c := b.command(state, "connector.ini", "json.tmpl", "status", "--json")
	for _, c.says = range []string{fmt.Sprintf(`"backlog":%d,`, backlog), fmt.Sprintf(`"dead_letters":%d,`, letters)} {
		if r, err = b.into(ctx, c, 0); err != nil {
			break
		}
	}
	return r, err
}

func (b *scaleBench) setAside(ctx context.Context, t *trial, state string) (result, error) {
	c := b.command(state, "connector.ini", "faulty.tmpl", "run", "--once")
	c.status = 1
	r, err := b.into(ctx, c, 0)
	if err == nil {
		_, err = b.counts(ctx, state, 0, t.rows)
	}
	return r, err
}

func (b *scaleBench) retry(ctx context.Context, t *trial, state string) (result, error) {
	if _, err := b.setAside(ctx, t, state); err != nil {
		return result{}, err
	}
	r, err := b.into(ctx, b.command(state, "connector.ini", "json.tmpl", "dead-letters", "retry", "--all"), t.rows)
	if err == nil {
		_, err = b.counts(ctx, state, 0, 0)
	}
	return r, err
}

// pileUp leaves as many dead letters as events.
func (b *scaleBench) pileUp(ctx context.Context, t *trial, state string) error {
	_, err := b.setAside(ctx, t, state)
	return cmp.Or(err, b.fill(ctx, t.rows))
}

func (b *scaleBench) status(ctx context.Context, t *trial, state string) (result, error) {
	if err := b.pileUp(ctx, t, state); err != nil {
		return result{}, err
	}
	return b.counts(ctx, state, t.rows, t.rows)
}

func (b *scaleBench) subscription(ctx context.Context, t *trial, state string) (r result, err error) {
	if err := b.queue.renew(); err != nil {
		return r, err
	}
	for _, args := range [][]string{
		{"subscription", "add", "All", "--keys", "id", "--queue", queueName, "--document", "Article", "--sql", "SELECT id, title, content, price, updated FROM event_adds"},
		{"run", "--once"},
	} {
		c := b.command(state, "subscription.ini", "", args...)
		c.sink = "URL=" + string(b.queue)
		if r, err = measure(ctx, c, b.url, "", awaitExit); err != nil {
			return r, err
		}
	}
	if empty, err := b.empty(ctx); empty || err != nil {
		return r, cmp.Or(err, errors.New("the subscription emptied the table"))
	}
	return r, b.auditQueue(ctx, t, func(*amqp091.Delivery) {})
}

// events has a task publish the table, and times only the subscription.
func (b *scaleBench) events(ctx context.Context, t *trial, state string) (r result, err error) {
	tally := newStandIn(t.rows, b.articles)
	server := httptest.NewServer(hook{tally})
	defer server.Close()
	for _, args := range [][]string{
		{"subscription", "add", "All", "--event-type", "Added", "--service", "Archive", "--durable", "--subscriber-id", "all"},
		{"run", "--once", "--task", "Adds"},
		{"run", "--once", "--task", "All"},
	} {
		c := b.command(state, "events.ini", "", args...)
		c.sink = "URL=" + string(b.queue)
		if r, err = measure(ctx, c, b.url, server.URL, awaitExit); err != nil {
			return r, err
		}
	}
	return r, tally.complete()
}
