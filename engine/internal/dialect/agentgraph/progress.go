package agentgraph

import (
	"context"
	"fmt"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

const (
	progressInterval = 250 * time.Millisecond
	// heartbeat is the longest gap between notifications. Some clients keep waiting only while those arrive.
	heartbeat = 10 * time.Second
)

// reportProgress sends the caller progress notifications about a run.
// Calling stop ends them, and returns only after the last one has been sent.
func (s Services) reportProgress(ctx context.Context, from op.Origin, runID string) (stop func()) {
	if from.Progress == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var poller sync.WaitGroup
	poller.Go(func() { s.pollProgress(ctx, from, runID) })
	return func() {
		cancel()
		poller.Wait()
	}
}

func (s Services) pollProgress(ctx context.Context, from op.Origin, runID string) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()

	notifier := progressNotifier{send: from.Progress}
	for ctx.Err() == nil {
		summary, err := s.Runs.Summary(ctx, runID)
		if err == nil && !summary.Status.Ended() {
			notifier.update(summary)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// progressNotifier turns summaries of a run into progress notifications.
type progressNotifier struct {
	send func(progress, total float64, message string)

	lastMessage string
	lastSentAt  time.Time
	nodesDone   int
	// sentSinceNode counts the notifications that were sent since nodesDone last rose.
	sentSinceNode float64
}

// update sends a notification if the message has changed, or if a heartbeat is due.
func (n *progressNotifier) update(r api.Run) {
	tokens := r.PromptTokens + r.CompletionTokens
	message := fmt.Sprintf("%s %s: %d of %d nodes, %d tokens", r.ID, statusOf(r), r.NodesDone, r.NodesTotal, tokens)
	if message == n.lastMessage && time.Since(n.lastSentAt) <= heartbeat {
		return
	}
	if r.NodesDone > n.nodesDone {
		n.nodesDone = r.NodesDone
		n.sentSinceNode = 0
	}

	// MCP requires a higher number each time, so notifications within one node add a growing fraction below 1.
	fraction := n.sentSinceNode / (n.sentSinceNode + 100)
	n.send(float64(n.nodesDone)+fraction, float64(max(r.NodesTotal, n.nodesDone+1)), message)
	n.lastMessage = message
	n.lastSentAt = time.Now()
	n.sentSinceNode++
}
