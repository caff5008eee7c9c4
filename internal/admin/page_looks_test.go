package admin_test

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tablefeed/tablefeed/connector"
)

var (
	screenshots = flag.String("screenshots", "", "have TestPage/Looks put a picture of every tab in this `folder`")
	picture     = flag.String("picture", "", "have TestPage/Picture write the README's picture to this `file`")
)

func (s *site) dress(scheme string, width, height int64) {
	s.Helper()
	s.do(chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(s.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	s.must(err)
}

func (s *site) photograph(path string) {
	s.Helper()
	png, err := chromedp.Run(s.ctx, chromedp.CaptureScreenshot())
	s.must(err)
	s.must(os.WriteFile(path, png, 0o644))
}

// inspect looks at the view on a laptop and a phone.
func (s *site) inspect(view string) {
	s.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 1200}, {"dark", "dark", 1024, 800}, {"light", "light", 1280, 800}} {
		s.dress(look.scheme, look.width, look.height)
		if evaluate[bool](s.window, "[document.documentElement, ...document.querySelectorAll('dialog .body, .table')].some(e => e.scrollWidth > e.clientWidth)") {
			s.Errorf("%s is too wide for %d pixels", view, look.width)
		}
		if *screenshots != "" {
			s.photograph(filepath.Join(*screenshots, view+"-"+look.name+".png"))
		}
	}
	if nameless := evaluate[string](s.window, `[...document.querySelectorAll('input, select, textarea, button')]
		.filter(e => !e.ariaLabel && !e.labels.length && !(e.tagName === 'BUTTON' && e.textContent)).map(e => e.outerHTML).join()`); nameless != "" {
		s.Errorf("in %s a screen reader has no name for %s", view, nameless)
	}
}

func lookingAtEveryTab(s *site) {
	long := "Customer" + strings.Repeat("Addresses", 5)
	sections, _ := s.broker()
	s.write("picky.json.tmpl", picky)
	s.run(s.task("Products", "Template=picky.json.tmpl")+s.task("Orders", "Sink=Broker", "Document=Invoice")+s.task("Prices", "ReferencePrefix=price", "Group=Prices")+
		s.task(long, "ReferencePrefix=customer", "Schedule=0 0 1 1 *")+sections, "Products", "Orders", "Prices", long)
	s.insert("Products", 1, 4, "Steel kettle")
	s.insert("Products", 5, 6, "Kettle-"+strings.Repeat("0123456789", 12))
	s.insert("Orders", 1, 4, "Steel kettle")
	s.insert(long, 1, 1200, "12 Harbour Road")
	s.must(s.service.Connector().Subscribe(s.Context(), connector.Subscription{Name: "LowStock", SQL: "SELECT id, name FROM Orders WHERE id < 0", Keys: []string{"id"}, Queue: "restock", Document: "Quote"}))
	s.drained("Products")
	s.db.Exec(s, "DROP TABLE Prices")

	s.visit("")
	s.see("h1", "Sign in")
	s.inspect("sign-in")
	s.fill("[name=token]", s.token)
	s.do(chromedp.KeyEvent(kb.Enter))
	s.see(row("Prices")+".reason", "")
	s.inspect("tasks")
	for _, view := range []struct{ name, control, label, result string }{
		{"preview", labelled("Preview: " + long), "", "dialog pre"},
		{"", "nav a", "Dead letters", "summary"},
		{"", "summary", "Row", "pre"},
		{"dead-letters", "td.pick input", "", ".selection"},
		{"drop", ".selection button", "Drop", "dialog"},
		{"messages", "nav a", "Messages", "#messages tbody"},
		{"search", "nav a", "Search", "article"},
		{"", "nav a", "Subscriptions", "#subscriptions summary"},
		{"subscriptions", "summary", "Definition", "dl"},
		{"register", "button", "+ Register", "dialog"},
		{"", "nav a", "Documents", "#documents tbody"},
		{"", "label", "Use Default Queue", "nav .badge"},
		{"documents", labelled("Select Quote"), "", ".selection"},
		{"selector", "button", "+ Add", "dialog"},
	} {
		s.click(view.control, view.label)
		if s.see(view.result, ""); view.name != "" {
			s.inspect(view.name)
		}
		s.do(chromedp.KeyEvent(kb.Escape))
	}
}

// takingThePicture feeds a connector for as long as its chart is wide.
func takingThePicture(s *site) {
	sections, _ := s.broker()
	tasks := []string{"Products", "Customers", "Orders"}
	s.run(s.task("Products", "ReferencePrefix=product")+s.task("Customers", "ReferencePrefix=customer", "Schedule=@every 5s")+
		s.task("Orders", "Sink=Broker", "Document=Invoice")+sections, tasks...)
	s.open("Tasks")
	s.dress("light", 1280, 582)
	tick, began, id := time.NewTicker(time.Second), time.Now(), 0
	defer tick.Stop()
	for ; time.Since(began) < 118*time.Second; <-tick.C {
		for i, task := range tasks {
			seconds, n := time.Since(began).Seconds(), float64(i+1)
			events := int((300 + 150*math.Sin(seconds/7/n) + seconds*2) / n / n)
			s.insert(task, id, id+events, "Steel kettle")
			id += events + 1
		}
	}
	s.see("h1", "Everything is in step")
	s.photograph(*picture)
}
