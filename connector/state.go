package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/state"
)

func (c *Connector) stateDirectory() string { return string(c.config.Connector.StateDirectory) }
func (c *Connector) stateFile() string      { return filepath.Join(c.stateDirectory(), "state.db") }

func (c *Connector) checkStateDirectory() error {
	if err := sink.CheckFile(c.stateFile()); err != nil {
		return usagef("[Connector] StateDirectory: %w", err)
	}
	return nil
}

func (c *Connector) makeStateDirectory() error {
	if err := c.checkStateDirectory(); err != nil {
		return err
	}
	return os.MkdirAll(c.stateDirectory(), 0o700)
}

func (c *Connector) locateState() (err error) {
	c.stateTarget = database.SQLiteFile(c.stateFile())
	if remote := c.config.Connector.StateConnectionString; remote != "" {
		if c.stateTarget, err = database.Parse(string(remote), filepath.Dir(c.config.Path)); err != nil {
			return fmt.Errorf("[Connector] StateConnectionString: %w", err)
		}
	}
	return nil
}

var stateOptions = database.Options{Timeout: time.Minute, Create: true}

// state opens the store on first use, and creates it if need be.
func (c *Connector) state(ctx context.Context) (*state.Store, error) {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	if c.stateStore != nil {
		return c.stateStore, nil
	}
	db, err := c.connect(c.stateTarget, stateOptions)
	if err == nil {
		c.stateStore, err = state.Open(ctx, db)
	}
	if err == nil {
		return c.stateStore, nil
	}
	setting := "StateDirectory"
	if c.config.Connector.StateConnectionString != "" {
		setting = "StateConnectionString"
	}
	err = fmt.Errorf("[Connector] %s: %w", setting, err)
	if fault := database.Classify(err); fault == database.Denied || fault == database.Rejected || errors.Is(err, state.ErrNewer) {
		return nil, &UsageError{err}
	}
	return nil, err
}

// makeState is state for a command that may be the first to need the folder.
func (c *Connector) makeState(ctx context.Context) (*state.Store, error) {
	if err := c.makeStateDirectory(); err != nil {
		return nil, err
	}
	return c.state(ctx)
}

// existingState returns nil if nothing has been stored yet, so that a command
// that only looks leaves no files behind.
func (c *Connector) existingState(ctx context.Context) (*state.Store, error) {
	if _, err := os.Stat(c.stateFile()); c.config.Connector.StateConnectionString == "" && err != nil {
		if errors.Is(err, os.ErrNotExist) {
			return nil, nil
		}
		return nil, cmp.Or(c.checkStateDirectory(), err)
	}
	return c.state(ctx)
}

// scratchDirectory is for a command that should not create the state's folder.
func (c *Connector) scratchDirectory() string {
	if _, err := os.Stat(c.stateDirectory()); err != nil || c.checkStateDirectory() != nil {
		return os.TempDir()
	}
	return c.stateDirectory()
}
