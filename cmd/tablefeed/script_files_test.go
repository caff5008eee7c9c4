package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

func use(ts *testscript.TestScript, args []string) {
	ts.Check(copyFiles(ts.MkAbs("."), filepath.Join(scenarios, args[0])))
}

func edit(ts *testscript.TestScript, args []string) {
	write(ts, args[0], replace(ts, ts.ReadFile(args[0]), args[1:]))
}

func vary(ts *testscript.TestScript, args []string) {
	write(ts, "varied.ini", replace(ts, ts.ReadFile("connector.ini"), args))
}

// replace takes pairs of old and new text, in which \n is a line break.
func replace(ts *testscript.TestScript, text string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		old := lineBreaks(pair[0])
		if len(pair) != 2 || !strings.Contains(text, old) {
			ts.Fatalf("%q is not in the file, or has no replacement", old)
		}
		text = strings.ReplaceAll(text, old, lineBreaks(pair[1]))
	}
	return text
}

func repeat(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.Repeat(lineBreaks(args[2]), number(ts, args[1])))
}

func lineBreaks(text string) string { return strings.ReplaceAll(text, `\n`, "\n") }

func write(ts *testscript.TestScript, name, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
}

// habits are the ways in which editors save a text, by their names in scripts.
var habits = map[string]func(string) (string, error){
	"bom":      substitute(`^`, "\ufeff"),
	"utf-16le": utf16(unicode.LittleEndian),
	"utf-16be": utf16(unicode.BigEndian),
	"crlf":     substitute(`\n`, "\r\n"),
	"indent":   substitute(`(?m)^(.)`, "    $1"),
	"tabs":     substitute(`(?m)^(.)`, "\t$1"),
	"unended":  substitute(`\n$`, ""),
}

func utf16(order unicode.Endianness) func(string) (string, error) {
	return func(text string) (string, error) {
		return unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	}
}

func substitute(pattern, with string) func(string) (string, error) {
	return func(text string) (string, error) {
		return regexp.MustCompile(pattern).ReplaceAllString(text, with), nil
	}
}

// resave writes the files to the folder "saved", with the habits applied in turn.
func resave(ts *testscript.TestScript, args []string) {
	ts.Check(os.RemoveAll(ts.MkAbs("saved")))
	ts.Check(os.Mkdir(ts.MkAbs("saved"), 0o700))
	for _, name := range args[1:] {
		text := ts.ReadFile(name)
		for habit := range strings.SplitSeq(args[0], ",") {
			apply, ok := habits[habit]
			if !ok {
				ts.Fatalf("unknown habit %q", habit)
			}
			var err error
			text, err = apply(text)
			ts.Check(err)
		}
		write(ts, filepath.Join("saved", name), text)
	}
}

func cmpJSON(ts *testscript.TestScript, args []string) {
	if diff := cmp.Diff(canonicalLines(ts, args[1]), canonicalLines(ts, args[0])); diff != "" {
		ts.Fatalf("-%s +%s:\n%s", args[1], args[0], diff)
	}
}

// canonicalLines sorts the lines and their keys, and keeps every digit of a number.
func canonicalLines(ts *testscript.TestScript, name string) (lines []string) {
	for line := range strings.Lines(ts.ReadFile(name)) {
		if !json.Valid([]byte(line)) {
			ts.Fatalf("%s: not one JSON value: %s", name, line)
		}
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var object map[string]any
		ts.Check(decoder.Decode(&object))
		canonical, err := json.Marshal(object)
		ts.Check(err)
		lines = append(lines, string(canonical))
	}
	slices.Sort(lines)
	return lines
}
