// Package run executes plans. A run is an append-only log: its state, steps and events are a fold over that log,
// and the scheduler only ever extends it. The kinds of node are handed in, so this package calls no model.
//
// # Where things are
//
//   - entry.go defines the log. history.go folds it, with flow.go (which steps are ready) and state.go (the values).
//     None of these takes a lock or starts a goroutine.
//   - run.go, schedule.go and attempt.go drive a history: they start attempts and log how each ends.
//   - step.go, step_state.go, part.go, nest.go, files.go and hosted.go are what a node's code can do during an attempt.
//   - journal.go and batch.go sign the log and write it to disk.
//   - manager.go owns all runs. recover.go loads them from the store.
//
// # Three limits on concurrency
//
//   - A run needs a permit to work. There are Options.MaxRuns of them (permits.go).
//   - A step of a Limited kind needs a slot in its flow, and one in each parallel node around it. Their
//     max_parallelism says how many slots there are (schedule.go).
//   - An item of a map needs a lane. The map's max_parallelism says how many lanes there are (lanes.go).
//
// Whatever only waits for a person gives these up, and takes them again before it continues, unless it has a coding
// agent running. None of them is logged.
//
// # Locks
//
// Each run has one mutex, run.mu. The comment on [Manager] gives the order of all the locks.
package run
