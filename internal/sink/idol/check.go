package idol

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Check reports why the database could not be written. It changes no document:
// its one index action is DRESYNC, which shows that this host may index and that
// the ACI port knows of the index port's jobs.
func Check(ctx context.Context, c Config) error {
	cl, err := newClient(c)
	if err != nil {
		return err
	}
	defer cl.http.Close()
	id, err := cl.submit(ctx, syncAction, nil)
	if err != nil {
		return err
	}
	if err := cl.findDatabase(ctx, c.Database); err != nil {
		return err
	}
	s, err := cl.status(ctx, id)
	if err != nil || s.waiting() {
		return err
	}
	return s.failure(job{id: id})
}

// findDatabase passes a server that gives no list of databases, such as a distributor.
func (c *client) findDatabase(ctx context.Context, database string) error {
	r, err := c.ask(ctx, "GetStatus")
	if err != nil || r.Databases == nil {
		return err
	}
	if !slices.ContainsFunc(r.Databases.Names, func(name string) bool { return strings.EqualFold(name, database) }) {
		return fmt.Errorf("%s has no database %q (found %.300s); correct Database, or create it with DRECREATEDBASE",
			c.aci.base, database, fmt.Sprintf("%q", r.Databases.Names))
	}
	return nil
}
