package main

import (
	"embed"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

// A contender is a program with its settings.
type contender struct {
	title    string
	program  string
	args     []string
	env      []string // all of its environment, so that the caller's GOGC reaches nobody
	settings string   // a file in settings/, with blanks to fill, or ""
	template string   // a file in settings/, or ""
	sink     string   // the settings of tablefeed's sink, or "" for OpenSearch
	says     string   // what it must print
	peer     bool     // the one to beat; it runs until it is stopped
	endless  bool     // it too runs until it is stopped
	status   int      // its exit status
	job      job
}

// A job is how a contender's settings differ from those for the plain table.
type job struct {
	Key        string // "uuid" or "composite", or "" for one integer
	More       string // further columns, each after a comma
	Where      string // picks the waiting events
	References string // the column that names a document, if the key does not
	Interval   string // between two looks at an empty table
	State      string // a StateDirectory that outlives the process
	// For Bento alone:
	Derive          bool // make the document of logic.tmpl
	Batch, InFlight int
}

var contenders = map[string]contender{
	"bento": {
		title: "Bento, best tuning", program: "bento", peer: true,
		args: []string{"-c", "bento.yaml"}, env: []string{"GOGC=400"}, settings: "bento.yaml",
	},
	"plain": tablefeed("no template", ""),
	"idx":   tablefeed("IDX template", "idx.tmpl"),
	"json":  tablefeed("JSON template", "json.tmpl"),
}

func tablefeed(title, template string) contender {
	return contender{
		title: "tablefeed, " + title, program: "tablefeed",
		args: []string{"run", "--once", "-c", "connector.ini"}, settings: "connector.ini", template: template,
	}
}

//go:embed settings
var settings embed.FS

// configure writes the contender's files into dir.
func (c contender) configure(dir, databaseURL, sinkURL string) error {
	if c.settings == "" {
		return nil
	}
	u, err := url.Parse(databaseURL)
	if err != nil {
		return err
	}
	blanks := struct {
		job
		URL, Driver, DSN, Sink, Template, Section string
	}{c.job, databaseURL, u.Scheme, databaseURL, sinkURL, c.template, c.sink}
	if u.Scheme == "mysql" {
		blanks.DSN = fmt.Sprintf("%s@tcp(%s)%s?parseTime=true", u.User, u.Host, u.Path)
	}
	form, err := template.ParseFS(settings, "settings/"+c.settings)
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := form.Execute(&text, blanks); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, c.settings), []byte(text.String()), 0o600); err != nil || c.template == "" {
		return err
	}
	source, err := settings.ReadFile("settings/" + c.template)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, c.template), source, 0o600)
}
