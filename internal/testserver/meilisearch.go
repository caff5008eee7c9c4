package testserver

import (
	"context"
	"net/http"
	"net/url"
	"syscall"
	"testing"
)

// Meilisearch returns the address of a server, its master key, and the name of an
// index that does not exist yet. That index is dropped when the test ends.
func Meilisearch(t testing.TB) (address, key, index string) {
	t.Helper()
	address, key, err := MeilisearchKey(sharedURL(t, "meilisearch"))
	require(t, err)
	index = freshName()
	t.Cleanup(func() {
		if err := request(context.Background(), http.MethodDelete, address+"/indexes/"+index, key); err != nil {
			t.Errorf("drop index %s: %v", index, err)
		}
	})
	return address, key, index
}

// MeilisearchKey splits the URL of a Meilisearch Server, whose password is the master key.
func MeilisearchKey(serverURL string) (address, key string, err error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return "", "", err
	}
	key, _ = u.User.Password()
	return u.Scheme + "://" + u.Host, key, nil
}

func meilisearchRecipe(s *Server) (recipe, error) {
	program, err := find("meilisearch")
	return recipe{
		url:     s.databaseURL("http", "", ""),
		command: []string{program, "--no-analytics", "--log-level", "WARN", "--http-addr", s.address(), "--db-path", s.path("data")},
		env:     []string{"MEILI_MASTER_KEY=" + s.password},
		quit:    syscall.SIGKILL,
		ready: func(ctx context.Context, _ string) error {
			return request(ctx, http.MethodGet, "http://"+s.address()+"/version", s.password)
		},
	}, err
}
