package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tablefeed/tablefeed/connector"
)

const logText, logJSON = "text", "json"

// chooseLog follows --log-format and [Connector]. It comes before loading, whose
// error must be in that format too.
func (a *app) chooseLog() error {
	settings, _ := connector.Settings(a.configPath) // loading reports it
	var level slog.Level
	_ = level.UnmarshalText([]byte(strings.TrimSuffix(settings.LogLevel, "ing"))) // slog knows "warning" as "warn"; one that is wrong leaves info
	options := &slog.HandlerOptions{Level: level}
	switch a.logFormat = cmp.Or(a.logFormat, settings.LogFormat, logText); a.logFormat {
	case logText:
		a.log = slog.New(slog.NewTextHandler(a.terminal, options))
	case logJSON:
		a.log = slog.New(slog.NewJSONHandler(a.terminal, options))
	default:
		return usagef("--log-format must be text or json")
	}
	slog.SetDefault(a.log) // for what libraries log
	return nil
}

// say tells the user something on stderr.
func (a *app) say(text string) {
	if a.logFormat == logJSON {
		a.log.Info(text)
	} else {
		fmt.Fprintln(a.terminal, text)
	}
}

func (a *app) printError(err error) {
	text := strings.TrimSpace(err.Error())
	if a.logFormat == logJSON {
		// A flag can be refused before a.log is chosen.
		slog.New(slog.NewJSONHandler(a.terminal, nil)).Error("exiting", "error", text)
		return
	}
	for line := range strings.Lines(text) {
		fmt.Fprintln(a.terminal, "tablefeed:", printable(strings.TrimRight(line, "\n")))
	}
}
