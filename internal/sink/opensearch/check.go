package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// Check reports why the index could not be written, or the mapping file not be
// read. It changes nothing.
func Check(ctx context.Context, c Config) error {
	return errors.Join(checkMapping(c.Mapping), checkNodes(ctx, c))
}

// checkNodes asks every node. One that does not answer is no fault while another passes.
func checkNodes(ctx context.Context, c Config) error {
	cl, err := newClient(c)
	if err != nil {
		return err
	}
	defer cl.http.Close()
	var wrong, silent []error
	for _, n := range cl.nodes {
		switch err := (inspector{cl, n, c.Index}).check(ctx); {
		case ctx.Err() != nil && err != nil:
			return errors.Join(append(append(wrong, silent...), err)...)
		case errors.Is(err, sink.ErrNoAnswer):
			silent = append(silent, err)
		case err != nil:
			wrong = append(wrong, err)
		}
	}
	if len(wrong)+len(silent) == len(cl.nodes) {
		wrong = append(wrong, silent...)
	}
	return errors.Join(wrong...)
}

// An inspector asks one node about one index.
type inspector struct {
	client *client
	node   node
	index  string
}

// get returns nothing, and no error, where the user may not look: the right to
// write an index need not come with the right to read settings.
func (in inspector) get(ctx context.Context, path string) (gjson.Result, error) {
	reply, err := in.client.ask(ctx, in.node, request{method: http.MethodGet, path: path, maxReply: 8 << 20})
	if failure, ok := errors.AsType[*statusError](err); ok && failure.status == http.StatusForbidden && failure.kind == "security_exception" {
		return gjson.Result{}, nil
	}
	if err == nil && (!gjson.Valid(reply) || !gjson.Parse(reply).IsObject()) {
		err = in.stranger()
	}
	return gjson.Parse(reply), err
}

// settings is get for what a hosted cluster may withhold with any status.
func (in inspector) settings(ctx context.Context, path string) (gjson.Result, error) {
	reply, err := in.get(ctx, path)
	if failure, ok := errors.AsType[*statusError](err); ok && failure.status < http.StatusInternalServerError {
		return gjson.Result{}, nil
	}
	return reply, err
}

func (in inspector) stranger() error {
	return fmt.Errorf("%s is not OpenSearch or Elasticsearch; set URL to the cluster's address, without the index", in.node.address)
}

func (in inspector) check(ctx context.Context) error {
	root, err := in.get(ctx, "/")
	if failure, ok := errors.AsType[*statusError](err); ok && failure.status == http.StatusNotFound {
		return in.stranger()
	}
	if err != nil {
		return err
	}
	if root.Exists() && !root.Get("version.number").Exists() {
		return in.stranger()
	}

	_, err = in.get(ctx, indexPath(in.index)+"/_count?terminate_after=1")
	if failedWith(err, indexNotFound) {
		return in.checkCreation(ctx)
	}
	if err != nil {
		return err
	}
	return in.checkBlocks(ctx)
}

func (in inspector) checkBlocks(ctx context.Context) error {
	indexes, err := in.settings(ctx, indexPath(in.index)+"/_settings/index.blocks.*")
	// The older indexes behind an alias are often read-only by design.
	if err != nil || len(indexes.Map()) != 1 {
		return err
	}
	for _, block := range []string{"write", "read_only", "read_only_allow_delete"} {
		if indexes.Get("*.settings.index.blocks." + block).Bool() {
			return fmt.Errorf("index %s has index.blocks.%s set; lift the block, freeing disk space first if that caused it", in.index, block)
		}
	}
	return nil
}

func (in inspector) checkCreation(ctx context.Context) error {
	settings, err := in.settings(ctx, "/_cluster/settings?include_defaults=true&filter_path=*.action.auto_create_index")
	if err != nil {
		return err
	}
	for _, scope := range []string{"transient", "persistent", "defaults"} {
		if rule := settings.Get(scope + ".action.auto_create_index"); rule.Exists() {
			if autoCreates(rule.String(), in.index) {
				return nil
			}
			return fmt.Errorf("index %s does not exist, and action.auto_create_index forbids creating it; create the index, or correct Index", in.index)
		}
	}
	return nil
}

// autoCreates applies the setting action.auto_create_index: true, false, or
// patterns with + or -, of which the first that matches decides.
func autoCreates(rule, index string) bool {
	if rule == "true" || rule == "false" {
		return rule == "true"
	}
	for pattern := range strings.SplitSeq(rule, ",") {
		pattern = strings.TrimSpace(pattern)
		if matches, _ := path.Match(strings.TrimLeft(pattern, "+-"), index); matches {
			return !strings.HasPrefix(pattern, "-")
		}
	}
	return false
}
