package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/charmbracelet/x/term"

	"mimir/engine/api"
	"mimir/engine/op"
)

// showImportProgress prints to stderr how many of some things have been imported, until stop is called.
func showImportProgress(
	ctx context.Context, caller op.Caller, things string, progressOf func(api.Status) *api.Progress,
) (stop func()) {
	describe := func() string {
		status, err := api.GetStatus.Call(ctx, caller, op.None{})
		if progress := progressOf(status); err == nil && progress != nil {
			return fmt.Sprintf("%d of %d %s", progress.Done, progress.Total, things)
		}
		return ""
	}
	done := make(chan struct{})
	var poller sync.WaitGroup
	poller.Go(func() { pollProgress(describe, done) })
	return func() {
		close(done)
		poller.Wait()
	}
}

// pollProgress rewrites one line on a terminal, and otherwise adds a line now and then.
func pollProgress(describe func() string, done <-chan struct{}) {
	layout := "%s\n"
	interval := 2 * time.Second
	if term.IsTerminal(os.Stderr.Fd()) {
		layout = "\r%s"
		interval = 100 * time.Millisecond
		defer fmt.Fprint(os.Stderr, "\r\x1b[K") // erase the line
	}
	for {
		select {
		case <-done:
			return
		case <-time.After(interval):
		}
		if line := describe(); line != "" {
			fmt.Fprintf(os.Stderr, layout, line)
		}
	}
}
