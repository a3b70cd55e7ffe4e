package agentgraph

import (
	"context"
	"fmt"
	"sync"
	"time"

	"mimir/engine/op"
)

const (
	progressPace = 250 * time.Millisecond
	// heartbeat keeps alive the clients that wait for as long as they hear of progress.
	heartbeat = 10 * time.Second
)

// reportProgress tells the caller how a run is going, until stop is called.
func (s Services) reportProgress(ctx context.Context, from op.Origin, id string) (stop func()) {
	if from.Progress == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		pace := time.NewTicker(progressPace)
		defer pace.Stop()
		said, saidAt, done, repeats := "", time.Time{}, 0, 0.0
		for ctx.Err() == nil {
			r, err := s.Runs.Summary(ctx, id)
			message := fmt.Sprintf("%s %s: %d of %d nodes, %d tokens", r.ID, statusOf(r), r.NodesDone, r.NodesTotal, r.PromptTokens+r.CompletionTokens)
			if err == nil && !r.Status.Ended() && (message != said || time.Since(saidAt) > heartbeat) {
				if r.NodesDone > done {
					done, repeats = r.NodesDone, 0
				}
				// The protocol wants a higher number each time, so news within a node adds a fraction.
				from.Progress(float64(done)+repeats/(repeats+100), float64(max(r.NodesTotal, done+1)), message)
				said, saidAt, repeats = message, time.Now(), repeats+1
			}
			select {
			case <-pace.C:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}
