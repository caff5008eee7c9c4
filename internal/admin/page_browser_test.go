package admin_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		const missing = "chromium is not installed; `make servers` installs it"
		if testserver.Required() {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "no-first-run", "disable-quic", "disable-gpu", "hide-scrollbars"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(free)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// A window is one user's view of the page, with cookies of its own. Its test fails if the
// console has an error, or a request goes to another origin.
type window struct {
	*testing.T
	ctx context.Context

	mu       sync.Mutex
	faults   []string
	requests int
	expected []string // in the errors of requests that the test makes fail
}

func openWindow(t *testing.T, browser context.Context, origin string) *window {
	w := &window{T: t}
	ctx, closeWindow := chromedp.NewContext(browser, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) { w.observe(origin, event) }))
	w.ctx = ctx
	t.Cleanup(func() {
		closeWindow()
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.faults) > 0 || w.requests == 0 {
			t.Errorf("in %d requests the browser met:\n%s", w.requests, strings.Join(w.faults, "\n"))
		}
	})
	w.do(chromedp.EmulateViewport(1280, 800))
	return w
}

func (w *window) observe(origin string, event any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		// The browser's own controls draw with data: URLs.
		if w.requests++; !strings.HasPrefix(e.Request.URL, origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
			w.faults = append(w.faults, "a request for "+e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		w.faults = append(w.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		w.faults = append(w.faults, fmt.Sprintf("a call of console.%s", e.Type))
	case *log.EventEntryAdded:
		entry := e.Entry.URL + " " + e.Entry.Text
		for _, text := range w.expected {
			if e.Entry.Source == "network" && strings.Contains(entry, text) {
				return
			}
		}
		if e.Entry.Level == "error" || e.Entry.Level == "warning" {
			w.faults = append(w.faults, entry)
		}
	}
}

// expect allows the console's line for a request that fails, by a part of its address or error.
func (w *window) expect(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected = append(w.expected, text)
}

func (w *window) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *window) do(steps ...chromedp.Action[chromedp.Void]) {
	w.Helper()
	w.must(chromedp.Do(w.ctx, steps...))
}

func evaluate[T any](w *window, expression string) T {
	w.Helper()
	value, err := chromedp.Run(w.ctx, chromedp.Evaluate[T](expression))
	w.must(err)
	return value
}

func (w *window) await(what string, done func() bool) {
	w.Helper()
	tick, limit := time.NewTicker(25*time.Millisecond), time.After(90*time.Second) // a slow count is repeated only after a minute
	defer tick.Stop()
	for !done() {
		select {
		case <-tick.C:
		case <-limit:
			w.Fatalf("still waiting for %s; the page says:\n%.1500q", what, evaluate[string](w, "document.body.innerText"))
		}
	}
}

func (w *window) holds(expression string) {
	w.Helper()
	w.await(expression, func() bool { return evaluate[bool](w, "Boolean("+expression+")") })
}

// element is the script for the first visible match that holds the text.
func element(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.innerText.includes(%q))", selector, text)
}

func (w *window) see(selector, text string) { w.Helper(); w.holds(element(selector, text)) }

func (w *window) miss(selector, text string) { w.Helper(); w.holds("!" + element(selector, text)) }

// click uses the mouse, once the element is there, ready, and not covered. If an
// update moves it meanwhile, the click has no effect and is made again.
func (w *window) click(selector, text string) {
	w.Helper()
	w.await(fmt.Sprintf("a click on %s %q", selector, text), func() bool {
		at := evaluate[[]float64](w, `(e => {
			if (!e || e.disabled || e.ariaDisabled || e.ariaBusy) return [];
			e.scrollIntoView({block: 'center'});
			const box = e.getBoundingClientRect(), at = [box.x + box.width / 2, box.y + box.height / 2];
			if (!e.contains(document.elementFromPoint(...at))) return [];
			removeEventListener('click', window.aim, true);
			window.missed = true;
			window.aim = click => {
				window.missed = !e.contains(click.target);
				if (missed) click.preventDefault(), click.stopPropagation();
			};
			addEventListener('click', aim, {capture: true, once: true});
			return at;
		})(`+element(selector, text)+`)`)
		if len(at) != 2 {
			return false
		}
		w.do(chromedp.MouseClickXY(at[0], at[1]))
		missed, err := chromedp.Run(w.ctx, chromedp.Evaluate[bool]("window.missed === true"))
		return !missed || err != nil // the click has loaded another page
	})
}

// fill replaces a field's text, as by pasting.
func (w *window) fill(selector, text string) {
	w.Helper()
	w.click(selector, "")
	w.holds("document.activeElement === " + element(selector, "") + " && !document.activeElement.select()")
	_, err := chromedp.Call(w.ctx, input.InsertText, input.InsertTextParams{Text: text})
	w.must(err)
}

// choose picks a select's option with the keyboard.
func (w *window) choose(selector, option string) {
	w.Helper()
	w.see(selector, option)
	w.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(option))
}

func row(key string) string { return fmt.Sprintf("[data-row=%q] ", key) }

func labelled(label string) string { return fmt.Sprintf("[aria-label=%q]", label) }
