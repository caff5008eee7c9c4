package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// An answer is what a path of the page must come to say.
type answer struct{ path, says string }

func (b *scaleBench) api(ctx context.Context, t *trial, state string) (result, error) {
	return b.page(ctx, t, state,
		answer{"/api/tasks", fmt.Sprintf(`"backlog":%d,`, t.rows)},
		answer{"/api/tasks", fmt.Sprintf(`"dead_letters":%d,`, t.rows)},
		answer{"/api/dead-letters", "the row has a title"})
}

func (b *scaleBench) metrics(ctx context.Context, t *trial, state string) (result, error) {
	gauge := func(name string) answer {
		return answer{"/metrics", fmt.Sprintf("tablefeed_%s{task=\"Adds\"} %g\n", name, float64(t.rows))}
	}
	return b.page(ctx, t, state, gauge("backlog_events"), gauge("dead_letters"))
}

// page times a new service's first answers, which are the ones that count the rows.
func (b *scaleBench) page(ctx context.Context, t *trial, state string, answers ...answer) (result, error) {
	if err := b.pileUp(ctx, t, state); err != nil {
		return result{}, err
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return result{}, err
	}
	address := free.Addr().String()
	if err := free.Close(); err != nil {
		return result{}, err
	}
	c := b.command(state, "page.ini", "", "run")
	c.endless = true
	var took time.Duration
	r, err := measure(ctx, c, b.url, address, func(exited <-chan struct{}) (time.Time, error) {
		ctx, cancel := context.WithTimeout(ctx, stallLimit)
		defer cancel()
		err := answer{path: "/healthz"}.await(ctx, address, "", exited)
		token, tokenErr := os.ReadFile(filepath.Join(state, "admin.token"))
		err = errors.Join(err, tokenErr)
		began := time.Now()
		for _, a := range answers {
			if err == nil {
				err = a.await(ctx, address, strings.TrimSpace(string(token)), exited)
			}
		}
		took = time.Since(began)
		return time.Now(), err
	})
	r.seconds = took.Seconds()
	return r, err
}

func (a answer) await(ctx context.Context, address, token string, exited <-chan struct{}) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+a.path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	for {
		if response, err := http.DefaultClient.Do(request); err == nil {
			body, _ := io.ReadAll(response.Body) // a part is asked for again
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK && strings.Contains(string(body), a.says) {
				return nil
			}
		}
		select {
		case <-time.After(pollInterval):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		return fmt.Errorf("%s never said %q", a.path, a.says)
	}
}
