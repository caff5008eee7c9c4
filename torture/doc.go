// Package torture tests the tablefeed program from outside, while everything
// around it goes wrong.
//
// In each trial an application inserts, updates and deletes products, and triggers
// fill the event tables. Meanwhile tablefeed is killed again and again, the
// database crashes, the sink fails and the network goes silent. Then one
// `tablefeed run --once` drains what is left, and the trial passes only if
//
//   - the sink equals the products table, document by document;
//   - a file sink has every committed event in order, and no uncommitted one;
//   - the event tables are empty, and there are no dead letters;
//   - the application never got an error, except while its database was down;
//   - tablefeed never ended by itself, and got over each fault without a restart.
//
// In the layout "generated", `tablefeed init` makes the triggers and the tasks, for
// a table that has rows already and a child table. Beside all of the above, backfill
// and then reindex are killed and started again until they succeed, and verify must
// never report a difference, until some are planted. That story is in sync_test.go.
//
// In broker_test.go the events go to a queue on RabbitMQ, and from there to the index,
// while the broker is killed too. A second queue must hold every committed event, each
// product's in order and each under an id of its own, and a third every row of a table
// that a subscription only reads.
//
// To read it, start with trial_test.go. The SQL is in layout_test.go and
// database_test.go, and the verdict in audit_test.go.
//
//	go test ./torture            each layout on each database, with one of the sinks
//	make torture                 with every sink: 1,000 kills and 1 million events
//	go test ./torture -run 'TestTorture$/mysql/rewritten' -args -seed 7 -full
//	go test ./torture -run TestTortureBroker -v -args -full
//
// A seed repeats the faults and each writer's choices, but not how the system
// interleaves them. GOFLAGS=-race puts the race detector into tablefeed too.
package torture
