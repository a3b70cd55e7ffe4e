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
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
)

const (
	notifyTimeout = 30 * time.Second
	// maxNotifyCommands keeps a map that asks a thousand times from running a thousand commands at once.
	maxNotifyCommands = 4
	// lastNoticeWait is how long a stopping owner waits for the commands, which then go on without it.
	lastNoticeWait = time.Second
)

// notifier runs the user's notify command for each new approval and each end of a turn, a few at a time.
type notifier struct {
	command     string
	environment []string
	log         *slog.Logger
	// approval reads an approval as it is now.
	approval func(id string) (api.Approval, error)
	running  sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	queue   []news     // what has had no notice yet
	workers int        // goroutines that are taking news from the queue
	closed  bool
}

// news is the id of an approval, or else a session that has ended its turn or has failed.
type news struct {
	approval string
	session  api.Session
}

// Announce implements engine.Host.
func (o *Owner) Announce(a api.Approval) { o.notifier.add(news{approval: a.ID}) }

// AnnounceTurn implements engine.Host.
func (o *Owner) AnnounceTurn(s api.Session) { o.notifier.add(news{session: s}) }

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

func (n *notifier) add(item news) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.command == "" || n.closed {
		return
	}
	n.queue = append(n.queue, item)
	if n.workers < maxNotifyCommands {
		n.workers++
		n.running.Go(n.work)
	}
}

func (n *notifier) work() {
	for {
		item, ok := n.next()
		if !ok {
			return
		}
		if told, isDue := n.noticeOf(item); isDue {
			n.notify(told, 0)
		}
	}
}

// next takes the oldest news from the queue. If the queue is empty, the calling worker must end.
func (n *notifier) next() (item news, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 {
		n.workers--
		return news{}, false
	}
	item = n.queue[0]
	n.queue = n.queue[1:]
	return item, true
}

// notice is what the command is told.
type notice struct {
	// event is approval, your_turn or failed.
	event             string
	approval, session string
	from, summary     string
	// details is the approval or the session, as JSON.
	details []byte
}

// noticeOf returns the notice for some news. None is due for an approval that has been decided meanwhile.
func (n *notifier) noticeOf(item news) (_ notice, isDue bool) {
	if s := item.session; item.approval == "" {
		summary := format.Activity(s) + ": " + format.Join(textual.Shorten(s.Title, 60), s.Last)
		return notice{
			event: string(s.Activity), session: s.ID, from: s.Agent, summary: summary, details: jsonval.Encode(s),
		}, true
	}

	a, err := n.approval(item.approval)
	if err != nil {
		n.log.Warn("an approval could not be announced", "approval", item.approval, "error", err)
		return notice{}, false
	}
	told := notice{event: "approval", approval: a.ID, details: jsonval.Encode(a)}
	told.from, told.summary = api.SummariseApproval(a)
	if a.Ask != nil {
		told.session = a.Ask.Session
	}
	return told, a.Status == api.ApprovalPending
}

// close sends one notice for all that is still queued. The engine must still be open.
func (n *notifier) close() {
	n.mu.Lock()
	queue := n.queue
	n.queue = nil
	n.closed = true
	n.mu.Unlock()

	var waiting []notice
	for _, item := range queue {
		if told, isDue := n.noticeOf(item); isDue {
			waiting = append(waiting, told)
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

// notify runs the command for a notice, and for a number of others that are not given by themselves.
// The details are passed as variables and on stdin, and never in the command line, which a shell reads.
func (n *notifier) notify(told notice, others int) {
	ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
	defer cancel()
	summary := asArgument(told.summary)
	if others > 0 {
		summary += fmt.Sprintf(" (and %d more)", others)
	}
	environment := slices.Concat(n.environment, []string{
		"NOTIFY_EVENT=" + told.event, "SESSION_ID=" + asArgument(told.session),
		"APPROVAL_ID=" + told.approval, "APPROVAL_FROM=" + asArgument(told.from), "APPROVAL_SUMMARY=" + summary,
	})
	if err := engine.RunNotifyCommand(ctx, n.command, environment, bytes.NewReader(told.details)); err != nil {
		n.log.Warn("the notify command failed", "error", err)
	}
}

// asArgument returns a text as one short line that cannot be mistaken for a flag.
func asArgument(text string) string {
	letters := []rune(strings.TrimLeft(safe.Line(text), "- "))
	return string(letters[:min(len(letters), 200)])
}
