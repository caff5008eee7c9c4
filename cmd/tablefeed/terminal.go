package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tablefeed/tablefeed/connector"
)

// A terminal is stderr, shared by the log and one progress bar.
type terminal struct {
	out io.Writer

	mu   sync.Mutex
	task string // that has the bar
	bar  *progressbar.ProgressBar
}

func newTerminal(out io.Writer) *terminal { return &terminal{out: out} }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// meter returns nil where nobody is watching.
func (t *terminal) meter() connector.Meter {
	if !isTerminal(t.out) {
		return nil
	}
	return t
}

// Write prints a log line in place of the bar, which the next Show draws again.
func (t *terminal) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar != nil {
		_ = t.bar.Clear()
	}
	return t.out.Write(line)
}

func (t *terminal) Show(task string, done, total int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar == nil {
		t.task = task
		t.bar = progressbar.NewOptions64(total+1,
			progressbar.OptionSetWriter(t.out), progressbar.OptionSetDescription(printable(task)), progressbar.OptionSetWidth(24),
			progressbar.OptionShowIts(), progressbar.OptionSetItsString("rows"), progressbar.OptionSetPredictTime(true))
	}
	if task == t.task {
		_ = t.bar.Set64(min(done, total)) // a full bar would stop drawing
	}
}

func (t *terminal) Hide(task string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar != nil && task == t.task {
		_ = t.bar.Clear()
		t.bar = nil
	}
}

// printable keeps users' text from moving the cursor or starting a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// clip shortens text to so many characters, for a column.
func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		text = string(runes[:width-1]) + "…"
	}
	return printable(text)
}
