package connector

import (
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/tracker"
)

// resources are what a process has open. Every Connector that is made from the
// same file, at whatever time, shares them.
type resources struct {
	log *slog.Logger
	// rights is the configuration that says who may call which service now.
	rights atomic.Pointer[config.Config]

	mu    sync.Mutex
	pools map[pool]*database.DB
	known []*destination
	sites map[database.Target]*site

	errands  errandCache
	progress progressQueue

	stateMu    sync.Mutex
	stateStore *state.Store
	tracker    *tracker.Tracker
}

// A pool is the connections that tasks with the same settings share.
type pool struct {
	target  database.Target
	options database.Options
}

func newResources(log *slog.Logger) *resources {
	return &resources{log: log, pools: make(map[pool]*database.DB), sites: make(map[database.Target]*site), progress: newProgressQueue()}
}

func (r *resources) connect(target database.Target, options database.Options) (*database.DB, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := pool{target, options}
	if db, ok := r.pools[key]; ok {
		return db, nil
	}
	db, err := database.Open(target, options)
	if err == nil {
		r.pools[key] = db
	}
	return db, err
}

// adopt returns the destination that is just like d, which is d itself the first time.
func (r *resources) adopt(d *destination) *destination {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.known, func(other *destination) bool {
		return other.name == d.name && other.identity == d.identity && other.schemas == d.schemas && reflect.DeepEqual(other.settings, d.settings)
	})
	if at < 0 {
		at, r.known = len(r.known), append(r.known, d)
	}
	return r.known[at]
}

// Close releases the sinks and the connections.
func (r *resources) Close() {
	for _, sink := range r.known {
		sink.close()
	}
	if r.tracker != nil {
		r.tracker.Close()
		r.tracker = nil
	}
	for _, db := range r.pools {
		_ = db.Close()
	}
}
