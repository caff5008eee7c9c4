package config

import "strings"

// A Problem is one mistake in the configuration. Its Message gives the cause and
// the remedy, and never holds a Secret.
type Problem struct {
	Section string // "" for the file as a whole
	Key     string // "" for the section as a whole
	Message string
}

func (p Problem) Error() string {
	place := p.Key
	if p.Section != "" {
		place = strings.TrimSpace("[" + p.Section + "] " + p.Key)
	}
	if place == "" {
		return p.Message
	}
	return place + ": " + p.Message
}

// Problems is an error that prints one Problem on each line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}
