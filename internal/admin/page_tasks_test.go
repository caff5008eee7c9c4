package admin_test

import (
	"fmt"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tablefeed/tablefeed/connector"
)

func steeringATask(s *site) {
	s.run(s.task("Products", "Schedule=0 0 1 1 *"), "Products")
	s.insert("Products", 1, 3, markup)
	s.open("Tasks")
	s.see(row("Products")+"[data-label=Backlog]", "3")
	s.see(row("Products")+"[data-label='Next run']", "in ")
	s.see("h1", "Events are waiting")

	s.click(labelled("Preview: Products"), "")
	s.showsAsText("dialog pre")
	s.see("dialog pre", "DELETE FROM Products")
	s.fill("dialog input", "2")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.holds("[...document.querySelectorAll('dialog h3')].map(e => e.textContent).filter(t => t.startsWith('add')).join() === 'add 2'")
	s.do(chromedp.KeyEvent(kb.Escape))
	s.holds("document.activeElement.ariaLabel === 'Preview: Products'")
	if left := s.count("Products"); left != 3 {
		s.Fatalf("a preview left %d of 3 events", left)
	}

	paused := func() bool { return s.service.Tasks(s.Context())[0].Paused }
	s.click(labelled("Pause: Products"), "")
	s.see("h1", "1 task is paused")
	s.await("the pause", paused)
	s.holds("document.activeElement.ariaLabel === 'Resume: Products' && !document.activeElement.ariaBusy")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.await("the end of the pause", func() bool { return !paused() })

	s.click(labelled("Run now: Products"), "")
	s.drained("Products")
	s.see(".figures div", "Delivered since start\n3")
	s.see("h1", "Everything is in step")
	s.holds("/peak is 0\\.6/.test(document.querySelector('.chart').ariaLabel)")
}

func reloading(s *site) {
	s.run(s.task("Products"), "Products")
	s.open("Tasks")
	s.expect("api/reload")
	s.edit("PrimaryKeys=id", "PrimaryKeys=id\nBachSize=7")
	s.click("button", "Reload configuration")
	s.see("[role=alert]", "BachSize")
	s.insert("Products", 1, 1, "kettle")
	s.drained("Products")

	s.edit("BachSize", "BatchSize")
	s.click("button", "Reload configuration")
	s.see(".toast", "changed Products")
	s.miss("[role=alert]", "")

	s.db.Exec(s, "DROP TABLE Products")
	s.see(row("Products")+".reason", "no such table")
	s.see("h1", "1 task is failing")
	s.holds("document.title.startsWith('Failing')")
}

func watchingAHundredTasks(s *site) {
	var names []string
	sections := ""
	for i := range 100 {
		name := fmt.Sprintf("Task%02d", i)
		names, sections = append(names, name), sections+s.task(name, "ReferencePrefix="+name, "Schedule=@every 1h")
	}
	s.run(sections, names...)
	s.open("Tasks")
	s.see(".toolbar", "100 of 100")

	// An update leaves the focus, the selection and the scroll alone.
	s.do(chromedp.Focus(chromedp.CSS(labelled("Pause: Task70"))))
	s.holds("(getSelection().selectAllChildren(" + element(row("Task70")+"small", "") + "), window.was = scrollY)")
	s.must(s.service.Pause(s.Context(), "Task71", true))
	s.see(row("Task71"), "Paused")
	s.holds("document.activeElement.ariaLabel === 'Pause: Task70' && getSelection().toString() === 'to embedded index' && scrollY === was")

	s.fill(labelled("Filter tasks"), "task7")
	s.see(".toolbar", "10 of 100")
	s.click("label", "need attention")
	s.see(".toolbar", "1 of 100")
	s.see(row("Task71"), "Resume")
}

// picky sets aside the rows whose name is long.
const picky = `{"name": {{if gt (len .name) 20}}{{fail (print "too long: " .name)}}{{else}}{{.name}}{{end}}}`

func (s *site) letters() (ids []string) {
	s.Helper()
	for letter, err := range s.service.Connector().DeadLetters(s.Context(), connector.Selection{}) {
		s.must(err)
		ids = append(ids, fmt.Sprint(letter.ID))
	}
	return ids
}

func (s *site) indexed(words string) (count int) {
	s.Helper()
	hits, err := s.service.Connector().Search(s.Context(), "", words, 0)
	s.must(err)
	for _, err := range hits {
		s.must(err)
		count++
	}
	return count
}

func mendingDeadLetters(s *site) {
	s.write("picky.json.tmpl", picky)
	s.run(s.task("Products", "Template=picky.json.tmpl")+s.task("Parts", "Template=picky.json.tmpl", "ReferencePrefix=part"), "Products", "Parts")
	s.insert("Products", 1, 60, markup)
	s.drained("Products")
	s.insert("Parts", 9007199254740993, 9007199254740993, markup)
	s.drained("Parts")
	id := s.letters()
	remain := func(want int) {
		s.Helper()
		s.await(fmt.Sprint(want, " dead letters"), func() bool { return len(s.letters()) == want })
	}

	s.open("Tasks")
	s.see("h1", "61 events could not be delivered")
	s.click("nav a", "Dead letters")
	s.showsAsText(row(id[0]) + ".reason")
	s.miss(row(id[50]), "")
	s.click("button", "Newer")
	s.click(row(id[60])+"summary", "")
	s.showsAsText(row(id[60]) + "pre")
	s.see(row(id[60])+"pre", "9007199254740993")
	s.click("button", "Older")

	s.click(labelled("Retry letter "+id[0]), "")
	s.see(".toast", "1 refused again")
	s.click(labelled("Drop letter "+id[1]), "")
	s.click("dialog button", "Cancel")
	s.click(labelled("Drop letter "+id[2]), "")
	s.click("dialog button", "Drop")
	s.miss(row(id[2]), "")
	s.click(labelled("Select "+id[3]), "")
	s.click(labelled("Select "+id[4]), "")
	s.see(".selection", "2 selected")
	s.click(".selection button", "Drop")
	s.click("dialog button", "Drop")
	s.miss(row(id[3])+","+row(id[4])+",.selection", "")
	s.see(row(id[1]), "Open")
	remain(58)

	s.choose(labelled("Task"), "Parts")
	s.see(row(id[60]), "Parts")
	s.click("button", "Drop all")
	s.see("dialog h2", "every dead letter of Parts")
	s.click("dialog button", "Drop")
	s.see("h2", "No dead letters")
	remain(57)

	s.write("picky.json.tmpl", `{"name": {{.name}}}`)
	s.click("nav a", "Dead letters")
	s.click(labelled("Select "+id[5]), "")
	_, err := s.service.Reload(s.Context())
	s.must(err)
	s.click(".selection button", "Retry")
	remain(56)
	s.click("button", "Retry all")
	s.see(".toast", "56 delivered")
	if found := s.indexed("bold"); found != 57 {
		s.Errorf("the index has %d of the 57 that were retried", found)
	}
}

func searching(s *site) {
	s.run(s.task("Products"), "Products")
	s.insert("Products", 1, 30, "steel kettle")
	s.insert("Products", 31, 31, "teapot "+markup)
	s.drained("Products")
	s.open("Search")
	s.see("[role=status]", "The first 20 documents")
	s.click("button", "Show more")
	s.see("[role=status]", "31 documents")

	s.fill(labelled("Words to search for"), "teapot")
	s.see("mark", "teapot")
	s.miss("article", "kettle")
	s.click("summary", "Fields")
	s.showsAsText("article pre")
	s.fill(labelled("Words to search for"), "samovar")
	s.see("h2", "Nothing found")
}
