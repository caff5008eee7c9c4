package torture

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// patience bounds every wait for tablefeed. It catches a hang, and measures no speed.
const patience = 2 * time.Minute

// A process is one `tablefeed run`, or one attempt at an errand.
type process struct {
	name    string
	cmd     *exec.Cmd
	network *testserver.Proxy // its own way to the database; nil for SQLite
	ended   chan struct{}
	stderr  journal

	batchSize int
}

// launch starts the process's command.
func (tr *trial) launch(p *process) error {
	p.ended, p.cmd.Stderr = make(chan struct{}), io.MultiWriter(&tr.log, &p.stderr)
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // ProcessState has the outcome.
	}()
	tr.t.Cleanup(func() { <-p.ended })
	return nil
}

// refused reports whether a process has ended because the embedded index had
// another writer, which only an errand beside `run` excuses.
func (tr *trial) refused(p *process) bool {
	return tr.layout.stock > 0 && tr.search == nil && p.cmd.ProcessState.ExitCode() == 2 &&
		bytes.Contains(p.stderr.bytes(), []byte("index.db is in use by another tablefeed process"))
}

// command fills in the variables of the configuration.
func (tr *trial) command(ctx context.Context, name, database string, batchSize int, timeout time.Duration, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = tr.dir, &tr.log
	cmd.Env = append(os.Environ(), "PROCESS="+name, "DATABASE="+database, "BATCH_SIZE="+strconv.Itoa(batchSize),
		"TIMEOUT="+timeout.String(), "GORACE=halt_on_error=1")
	return cmd
}

// tablefeed runs a command that must succeed, and returns what it printed.
func (tr *trial) tablefeed(args ...string) []byte {
	tr.t.Helper()
	tr.note("tablefeed %v", args)
	ctx, cancel := context.WithTimeout(tr.t.Context(), patience)
	defer cancel()
	output, err := tr.command(ctx, "command", tr.shop.URL, 2000, time.Minute, args...).Output()
	if err != nil {
		tr.t.Errorf("tablefeed %v: %v", args, err)
	}
	return output
}

func (tr *trial) start(batchSize int) {
	tr.started++
	p := &process{name: fmt.Sprint("process", tr.started), batchSize: batchSize}
	database := tr.shop.URL
	if tr.shop.server != nil {
		p.network = testserver.NewProxy(tr.t, database)
		database = p.network.URL
	}
	tr.note("start %s with BatchSize=%d", p.name, batchSize)
	p.cmd = tr.command(tr.t.Context(), p.name, database, batchSize, timeout, "run")
	check(tr.t, tr.launch(p))
	tr.running = append(tr.running, p)
}

// signal sends SIGTERM or SIGKILL. What it returns waits for the process to end,
// and checks that it ended as it should.
func (tr *trial) signal(p *process, sigterm bool) (wait func()) {
	tr.running = slices.DeleteFunc(tr.running, func(other *process) bool { return other == p })
	signal, count, want := syscall.SIGKILL, &tr.tally.kills, "signal: killed"
	if sigterm {
		signal, count, want = syscall.SIGTERM, &tr.tally.stops, "exit status 0"
	}
	tr.note("signal %d to %s", signal, p.name)
	_ = p.cmd.Process.Signal(signal) // If it has ended already, its status says so.
	return func() {
		tr.await(p.ended, "the end of "+p.name)
		if got := p.cmd.ProcessState.String(); got == want {
			*count++
		} else if !tr.refused(p) {
			tr.t.Errorf("%s ended with %q, want %q", p.name, got, want)
		}
	}
}

func (tr *trial) await(done <-chan struct{}, what string) {
	select {
	case <-done:
	case <-time.After(patience):
		tr.t.Fatalf("waited %s for %s", patience, what)
	}
}

// awaitDelivery returns the next process, other than except, that writes to the sink.
// The application never stops, so there is always something to deliver.
func (tr *trial) awaitDelivery(except *process) *process {
	poll, limit := time.NewTicker(2*time.Millisecond), time.After(patience)
	defer poll.Stop()
	before := make(map[*process]int64)
	for {
		for _, p := range tr.running {
			select {
			case <-p.ended:
				if !tr.refused(p) {
					tr.t.Fatalf("%s ended by itself: %s", p.name, p.cmd.ProcessState)
				}
				time.Sleep(200 * time.Millisecond) // as a supervisor would
				tr.running = nil                   // the embedded index has no standby
				tr.start(p.batchSize)
				continue
			default:
			}
			// An errand's writes to the embedded index look the same, and a SIGTERM
			// is not handled until the process is up.
			if tr.layout.stock > 0 && !bytes.Contains(p.stderr.bytes(), []byte("msg=scheduled")) {
				continue
			}
			now := tr.sink.activity(p.name)
			if last, ok := before[p]; ok && now != last && p != except {
				return p
			}
			before[p] = now
		}
		select {
		case <-poll.C:
		case <-limit:
			tr.t.Fatalf("nothing was delivered for %s", patience)
		}
	}
}

// A journal collects the logs of a trial's processes, and what was done to them.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
	file *os.File // gets a copy, if set
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file != nil {
		_, _ = j.file.Write(p) // It is only for whoever looks into a failure.
	}
	return j.text.Write(p)
}

func (j *journal) bytes() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return bytes.Clone(j.text.Bytes())
}

func (tr *trial) note(format string, args ...any) {
	fmt.Fprintf(&tr.log, "time=%s ---- %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), fmt.Sprintf(format, args...))
}
