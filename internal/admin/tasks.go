package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/tablefeed/tablefeed/connector"
)

type taskInfo struct {
	connector.StatusInfo
	State        string    `json:"state"`
	Group        string    `json:"group"`
	Schedule     string    `json:"schedule"`
	Sinks        []string  `json:"sinks"`
	Leading      bool      `json:"leading"`
	NextRun      time.Time `json:"next_run,omitzero"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	Delivered    int64     `json:"delivered"`
	SetAside     int64     `json:"set_aside"`
	Retries      int64     `json:"retries"`
	History      []int64   `json:"history"`
}

func describeTask(t connector.TaskState) taskInfo {
	status := connector.DescribeStatus(connector.TaskStatus{
		Task: t.Name, Backlog: t.Backlog, Lag: t.Lag, LastSuccess: t.LastSuccess, LastError: t.LastError, DeadLetters: t.DeadLetters, Paused: t.Paused,
	})
	status.Superseded = nil // a service does not count them
	return taskInfo{
		status, stateOf(t), t.Group, t.Schedule, append([]string{}, t.Sinks...), t.Leading, t.NextRun.UTC(), t.FailingSince.UTC(),
		t.Delivered, t.SetAside, t.Retries, t.History[:],
	}
}

func stateOf(t connector.TaskState) string {
	switch {
	case t.Paused:
		return "paused"
	case t.Stopped:
		return "stopped"
	case t.LastError != "":
		return "failing"
	case t.Starting:
		return "starting"
	case t.Running:
		return "running"
	case !t.Leading && t.NextRun.IsZero():
		return "standby"
	default:
		return "idle"
	}
}

func (a *api) tasks(r *http.Request) (any, error) {
	tasks := []taskInfo{}
	for _, t := range a.service.Tasks(r.Context()) {
		tasks = append(tasks, describeTask(t))
	}
	return object{
		"tasks": tasks, "now": time.Now().UTC(), "version": a.version, "history_step_seconds": connector.HistoryStep.Seconds(),
		"unhealthy": messageOf(a.service.Health(a.unhealthyAfter)), "reload_error": messageOf(a.service.ReloadError()),
	}, nil
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (a *api) runNow(r *http.Request) (any, error) {
	return object{}, a.service.RunNow(r.PathValue("name"))
}

func (a *api) pause(paused bool) endpoint {
	return func(r *http.Request) (any, error) {
		return object{}, a.service.Pause(r.Context(), r.PathValue("name"), paused)
	}
}

type previewLine struct {
	connector.DryRunLine
	FieldsText string `json:"fields_text,omitempty"`
	Text       string `json:"text"`
}

func (a *api) preview(r *http.Request) (any, error) {
	limit, err := limitOf(r, 5)
	if err != nil {
		return nil, err
	}
	ctx, enough := context.WithCancel(r.Context())
	defer enough()
	lines, size, more := []previewLine{}, 0, false
	options := connector.DryRunOptions{Task: r.PathValue("name"), Limit: limit, Reference: r.URL.Query().Get("reference")}
	_, err = a.service.Connector().DryRun(ctx, options, connector.DescribeDryRun(func(line connector.DryRunLine, text string) {
		if more = size >= maxListBytes || len(lines) >= 2*maxListItems; more { // an event may have a delete of its own
			enough()
			return
		}
		shown := previewLine{line, asText(line.Fields), text}
		lines, size = append(lines, shown), size+max(len(text), len(shown.FieldsText))
	}))
	if err != nil && !more {
		return nil, err
	}
	return object{"lines": lines, "more": more}, nil
}
