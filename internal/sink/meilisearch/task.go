package meilisearch

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
)

// perform enqueues a task and waits for its end. A task that fails is a *fault.
func (c *client) perform(ctx context.Context, method, path string, body []byte) error {
	accepted, err := c.call(ctx, method, path, body)
	if err != nil {
		return err
	}
	uid := accepted.Get("taskUid")
	if uid.Type != gjson.Number {
		return c.stranger()
	}
	task, err := c.await(ctx, uid.Raw)
	switch {
	case err != nil, task.Get("status").Str == "succeeded":
		return err
	case task.Get("error").IsObject():
		return c.fault(0, task.Get("error"))
	}
	return fmt.Errorf("the server's task %s was %s", uid.Raw, task.Get("status").Str)
}

// await has no time limit while the server answers: to give up and send the
// documents again would only lengthen its queue.
//
// Tasks end in order, so only the caller that has the watch polls closely. The
// others look when it passes to them, and once a second in case theirs is earlier.
func (c *client) await(ctx context.Context, uid string) (gjson.Result, error) {
	watch, delay := c.watch, time.Second
	var since time.Time
	for {
		select {
		case <-ctx.Done():
			return gjson.Result{}, ctx.Err()
		case <-time.After(delay):
		case watch <- struct{}{}:
			watch, since = nil, time.Now()
			defer func() { <-c.watch }()
		}
		task, err := c.get(ctx, "/tasks/"+uid, "status")
		if err != nil || !unfinished(task) {
			return task, err
		}
		if watch == nil {
			delay = min(max(time.Since(since)/16, 2*time.Millisecond), 100*time.Millisecond)
		}
	}
}

func unfinished(task gjson.Result) bool {
	status := task.Get("status").Str
	return status == "enqueued" || status == "processing"
}
