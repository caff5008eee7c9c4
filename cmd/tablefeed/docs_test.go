package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(page), "")
}

// anchors names the headings of a page as GitHub does.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range captures(`(?m)^#+ (.*)`, page) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	if len(pages) == 0 {
		t.Fatal("found no pages:", err)
	}
	readme := prose(t, "../../README.md")
	for _, page := range pages {
		if name := filepath.Base(page); !strings.Contains(readme, "(docs/"+name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		for _, link := range captures(`\]\(([^):]+)\)`, prose(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s links to %s, which is no heading there", page, link)
			}
		}
	}
}

func TestTheManualListsEveryCommandWithItsFlags(t *testing.T) {
	t.Parallel()
	manual := prose(t, "../../docs/commands.md")
	var visit func(path ...string)
	visit = func(path ...string) {
		var help strings.Builder
		if status := execute(t.Context(), slices.Concat(path, []string{"--help"}), &help, &help); status != 0 {
			t.Fatalf("%s: %s", path, &help)
		}
		if list := captures(`(?s)Available Commands:\n(.*?)\n\n`, help.String()); list != nil {
			for _, name := range captures(`(?m)^  (\S+)`, list[0]) {
				if name != "help" && name != "completion" { // cobra's own
					visit(slices.Concat(path, []string{name})...)
				}
			}
			return
		}
		command := strings.Join(path, " ")
		row := strings.Join(captures("(?m)^\\| \\[?`"+command+"[ `](.*)", manual), "")
		if row == "" {
			t.Errorf("commands.md has no row for %q", command)
		}
		_, flags, _ := strings.Cut(help.String(), "\nFlags:")
		offered, listed := captures(`(?m)^ {6}(--[a-z-]+)`, flags), captures("`(--[a-z-]+)", row)
		if slices.Sort(listed); !slices.Equal(offered, listed) {
			t.Errorf("%s has the flags %s, but commands.md lists %s", command, offered, listed)
		}
	}
	visit()
}
