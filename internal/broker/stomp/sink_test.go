package stomp_test

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	emoji := strings.NewReplacer(`\ud83d\ude00`, "😀") // escaped for JMS
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		url, _, prefix := testserver.ActiveMQ(t)
		queue, documents := consume(t, url, prefix+"q"), map[string]string{}
		return sinktest.Destination{
			TextOnly: true, // A reference with a NUL is refused.
			Open:     func() (sinktest.Sink, error) { return open(t, settings(url, prefix+"q")), nil },
			Documents: func() map[string]string {
				for _, m := range queue.rest() {
					change := sinktest.Add(emoji.Replace(m["Reference"]), emoji.Replace(m["body"]))
					change.Op = map[string]document.Op{"update": document.Update, "remove": document.Remove}[m["Operation"]]
					if m["Clear"] != "" {
						must(t, json.Unmarshal([]byte(m["Clear"]), &change.Clear))
					}
					sinktest.Replay(documents, change)
				}
				return documents
			},
		}
	})
}

func TestJMSConsumer(t *testing.T) {
	t.Parallel()
	url, openWire, prefix := testserver.ActiveMQ(t)
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", testserver.ActiveMQClassPath(t),
		"testdata/Consumer.java", openWire, prefix+"q", prefix+"t", "2")
	java.Stderr = os.Stderr
	out, err := java.StdoutPipe()
	must(t, err)
	must(t, java.Start())
	lines := bufio.NewScanner(out)
	if !lines.Scan() || lines.Text() != "ready" {
		t.Fatalf("the consumer printed %q and ended with %v", lines.Text(), java.Wait())
	}

	const forgery = " a:b\\c\r\npriority:9\n\nSEND\n"
	order := sinktest.Add("order 1", `{}`)
	order.ID, order.XML = document.EventID{0: 1}, []byte(`<SyncOrder a="😀">商品😀<![CDATA[<😀>]]><b/></SyncOrder>`)
	invoice := sinktest.Update("😀"+forgery, `{"total":"é😀"}`, "note", "a,b")
	invoice.ID = document.EventID{15: 2}
	s := open(t, settings(url, prefix+"q"))
	for _, topic := range []string{"", prefix + "t"} {
		sinktest.Apply(t, s, from(document.Origin{Document: "Sync.Order", Topic: topic}, order), from(document.Origin{Document: "Invoice", Topic: topic}, invoice))
	}

	var got, want []message
	for lines.Scan() {
		m := message{}
		for field := range strings.FieldsSeq(lines.Text()) {
			name, digits, _ := strings.Cut(field, "=")
			value, err := hex.DecodeString(digits)
			must(t, err)
			m[name] = string(value)
		}
		delete(m, "content-length")
		delete(m, "amq-msg-type")
		got = append(got, m)
	}
	must(t, java.Wait())
	for _, destination := range []string{"queue://" + prefix + "q", "topic://" + prefix + "t"} {
		want = append(want, message{
			"text":        `<SyncOrder a="&#x1F600;">商品&#x1F600;<![CDATA[<]]>&#x1F600;<![CDATA[>]]><b/></SyncOrder>`,
			"destination": destination, "persistent": "true", "priority": "7", "type": "Sync.Order", "content-type": "application/xml",
			"BODType": "Sync.Order", "EventID": "01000000000000000000000000000000", "Reference": "order 1", "Operation": "add",
		}, message{
			"text":        `{"total":"é\ud83d\ude00"}`,
			"destination": destination, "persistent": "true", "priority": "0", "type": "Invoice", "content-type": "application/json",
			"DocumentName": "Invoice", "EventID": "00000000000000000000000000000002", "Reference": `\ud83d\ude00` + forgery, "Operation": "update",
			"Clear": `["note","a,b"]`,
		})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("messages (-want +got):\n%s", diff)
	}
}

func TestRefusesOnlyTheFaultyDocuments(t *testing.T) {
	url, _, prefix := testserver.ActiveMQ(t)
	refusals, err := open(t, settings(url, prefix+"q")).Apply(t.Context(), []document.Change{
		sinktest.Add("0", `{}`),
		from(document.Origin{Document: "Invoice"}, sinktest.Add("x", `{}`)),
		sinktest.Update("y", `{}`, strings.Repeat("n", 10_230)),
		sinktest.Update("1", `{}`, strings.Repeat("n", 10_229)),
	})
	if err != nil || len(refusals) != 2 || refusals[0].Index != 1 || refusals[1].Index != 2 ||
		!strings.Contains(refusals[0].Reason, "total") || !strings.Contains(refusals[1].Reason, "header Clear") {
		t.Fatalf("got %v, %v", refusals, err)
	}
	wantNumbered(t, consume(t, url, prefix+"q").rest(), 2)
}

func TestFaultsOfTheTaskSendNothing(t *testing.T) {
	url, _, prefix := testserver.ActiveMQ(t)
	s := open(t, settings(url, prefix+"q"))
	for setting, origin := range map[string]document.Origin{
		"EventType": {EventType: "Restocked"},
		"Document":  {Document: "Unknown"},
		"Queue":     {Document: "Item", Queue: prefix + "a,/queue/" + prefix + "q"},
		"Topic":     {Document: "Item", Topic: prefix + ">"},
	} {
		refusals, err := s.Apply(t.Context(), append(numbered(0, 1), from(origin, sinktest.Add("1", `{}`))))
		if fault, ok := errors.AsType[*fetchtask.TaskError](err); !ok || fault.Setting != setting || refusals != nil {
			t.Errorf("%s: got %v, %v", setting, refusals, err)
		}
	}
	wantNumbered(t, consume(t, url, prefix+"q").rest(), 0)
}

func BenchmarkApply(b *testing.B) {
	url, _, prefix := testserver.ActiveMQ(b)
	s, changes := open(b, settings(url, prefix+"q")), numbered(0, 1000)
	for b.Loop() {
		sinktest.Apply(b, s, changes...)
	}
}
