package owner

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/ui/safe"
)

const (
	notifyTimeout = 30 * time.Second
	// maxNotifyCommands keeps a map that asks a thousand times from running a thousand commands at once.
	maxNotifyCommands = 4
	// lastNoticeWait is how long a stopping owner waits for the commands, which then go on without it.
	lastNoticeWait = time.Second
)

// notifier runs the user's notify command for each new approval, a few at a time.
type notifier struct {
	command     string
	environment []string
	log         *slog.Logger
	// approval reads an approval as it is now.
	approval func(id string) (api.Approval, error)
	running  sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	queue   []string   // ids of the approvals that have had no notice yet
	workers int        // goroutines that are taking ids from the queue
	closed  bool
}

// Announce implements engine.Host.
func (o *Owner) Announce(a api.Approval) { o.notifier.add(a.ID) }

func (o *Owner) newNotifier() *notifier {
	return &notifier{
		command:     o.folder.Settings.Notify,
		environment: o.folder.Settings.EnvironmentWithoutKeys(),
		log:         o.log,
		approval: func(id string) (api.Approval, error) {
			operator := o.engine.Registry.As(op.Origin{Role: op.Operator})
			return api.GetApproval.Call(context.Background(), operator, api.Ref{ID: id})
		},
	}
}

func (n *notifier) add(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.command == "" || n.closed {
		return
	}
	n.queue = append(n.queue, id)
	if n.workers < maxNotifyCommands {
		n.workers++
		n.running.Go(n.work)
	}
}

func (n *notifier) work() {
	for {
		id, ok := n.next()
		if !ok {
			return
		}
		if a, isPending := n.pending(id); isPending {
			n.notify(a, 0)
		}
	}
}

// next takes the oldest id from the queue. If the queue is empty, the calling worker must end.
func (n *notifier) next() (id string, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 {
		n.workers--
		return "", false
	}
	id = n.queue[0]
	n.queue = n.queue[1:]
	return id, true
}

// pending reads an approval, and reports whether it still waits for a decision.
func (n *notifier) pending(id string) (api.Approval, bool) {
	a, err := n.approval(id)
	if err != nil {
		n.log.Warn("an approval could not be announced", "approval", id, "error", err)
	}
	return a, err == nil && a.Status == api.ApprovalPending
}

// close sends one notice for all the approvals that are still queued. The engine must still be open.
func (n *notifier) close() {
	n.mu.Lock()
	queue := n.queue
	n.queue = nil
	n.closed = true
	n.mu.Unlock()

	var waiting []api.Approval
	for _, id := range queue {
		if a, isPending := n.pending(id); isPending {
			waiting = append(waiting, a)
		}
	}
	if len(waiting) > 0 {
		n.running.Go(func() { n.notify(waiting[0], len(waiting)-1) })
	}
	finished := make(chan struct{})
	go func() {
		n.running.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(lastNoticeWait):
	}
}

// notify runs the command for an approval, and for a number of others that get no notice of their own.
// The details are passed as variables and on stdin, and never in the command line, which a shell reads.
func (n *notifier) notify(a api.Approval, others int) {
	ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
	defer cancel()
	who, what := api.SummariseApproval(a)
	summary := asArgument(what)
	if others > 0 {
		summary += fmt.Sprintf(" (and %d more)", others)
	}
	environment := slices.Concat(n.environment, []string{
		"APPROVAL_ID=" + a.ID, "APPROVAL_FROM=" + asArgument(who), "APPROVAL_SUMMARY=" + summary,
	})
	if err := engine.RunNotifyCommand(ctx, n.command, environment, bytes.NewReader(jsonval.Encode(a))); err != nil {
		n.log.Warn("the notify command failed", "error", err)
	}
}

// asArgument returns a text as one short line that cannot be mistaken for a flag.
func asArgument(text string) string {
	letters := []rune(strings.TrimLeft(safe.Line(text), "- "))
	return string(letters[:min(len(letters), 200)])
}
