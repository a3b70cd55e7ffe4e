package remote

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

const (
	// mostTries bounds how often a call is handed on for a fault of a worker's own server.
	mostTries = 5
	// shownBytes is how much of a reply's end goes into a heartbeat.
	shownBytes = 16 << 10
	// recheck is the pause before a server that does not answer is asked again.
	recheck = 2 * time.Second
)

// Worker answers the calls of a queue with its own model servers.
type Worker struct {
	Config
	Name string
	Pool *model.Pool
	// Log is told how it stands, and never a prompt or a reply. Detail is for Temporal's own messages.
	Log, Detail *slog.Logger

	sealer sealer
	ailing chan struct{}
	rest   rest
}

// Serve works until ctx is done, and then gives the calls under way 30 seconds.
// While its model server is down it takes no calls, and leaves them to the others.
func (w *Worker) Serve(ctx context.Context) error {
	temporal, sealer, err := w.dial(w.Name, w.Detail)
	if err != nil {
		return err
	}
	defer temporal.Close()
	w.sealer, w.ailing = sealer, make(chan struct{}, 1)
	worker.SetStickyWorkflowCacheSize(0) // or a dead worker would hold up the workflows that it had
	for said := ""; ctx.Err() == nil; {
		trouble := w.ready(ctx, temporal)
		if trouble == nil {
			said, trouble = "", w.shift(ctx, temporal)
		}
		switch {
		case op.HasCode(trouble, api.CodeTemporal) && !op.AsError(trouble, "").Transient:
			return trouble
		case trouble != nil && trouble.Error() != said && ctx.Err() == nil:
			said = trouble.Error()
			w.Log.Warn("waiting", "because", said)
		}
		select {
		case <-time.After(recheck):
		case <-ctx.Done():
		}
	}
	return nil
}

func (w *Worker) ready(ctx context.Context, temporal client.Client) error {
	if _, err := pollers(ctx, temporal, w.Config); err != nil {
		return w.explain(err)
	}
	_, err := w.Pool.Resolve(ctx, "")
	return err
}

// shift takes calls until ctx is done or the model server is found to be down.
func (w *Worker) shift(ctx context.Context, temporal client.Client) error {
	places := 0
	for _, server := range w.Pool.Servers() {
		places += server.Concurrency
	}
	tuner, err := w.rest.tuner(places)
	if err != nil {
		return err
	}
	fatal := make(chan error, 1)
	polling := worker.New(temporal, w.queue(), worker.Options{
		Tuner: tuner, DefaultHeartbeatThrottleInterval: beat, MaxHeartbeatThrottleInterval: beat,
		WorkerStopTimeout: 30 * time.Second, OnFatalError: func(err error) { fatal <- err },
	})
	polling.RegisterWorkflowWithOptions(chatWorkflow, workflow.RegisterOptions{Name: chatName})
	polling.RegisterWorkflowWithOptions(modelsWorkflow, workflow.RegisterOptions{Name: modelsName})
	polling.RegisterActivityWithOptions(w.chat, activity.RegisterOptions{Name: chatName})
	polling.RegisterActivityWithOptions(w.models, activity.RegisterOptions{Name: modelsName})
	if err := polling.Start(); err != nil {
		return w.explain(err)
	}
	defer polling.Stop()
	w.Log.Info("taking calls", "as", w.Name, "from", w.URL(), "at_once", places, "default_model", w.Pool.Status().Model)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-fatal:
			return w.explain(err)
		case <-w.ailing:
			if _, err := w.Pool.Resolve(ctx, ""); err != nil {
				return err
			}
		}
	}
}

func (w *Worker) models(ctx context.Context) ([]byte, error) {
	models, _ := w.Pool.Models(ctx) // with its server down, it has none
	return w.sealer.seal(activity.GetInfo(ctx).WorkflowExecution.ID, answerKind, offer{w.Name, w.Pool.Status().Model, models}), nil
}

// chat returns an error only to have the call tried again. Its text is in the clear, so it names just the worker and a code.
func (w *Worker) chat(ctx context.Context, sealed []byte) ([]byte, error) {
	info := activity.GetInfo(ctx)
	id := info.WorkflowExecution.ID
	var request model.Request
	if w.sealer.open(id, askKind, sealed, &request) != nil {
		w.Log.Warn("a call was sealed with another MIMIR_TEMPORAL_KEY than this worker's", "call", id)
		w.rest.after(true)
		return nil, temporal.NewApplicationError(w.Name, wrongKey)
	}
	reply, err := w.ask(ctx, id, request)
	a := answerOf(reply, err)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	blamed := model.Movable(err, request)
	if w.rest.after(blamed); blamed {
		select {
		case w.ailing <- struct{}{}:
		default:
		}
		if w.Log.Warn("a call failed", "call", id, "code", a.Error.Code); info.Attempt < mostTries {
			return nil, temporal.NewApplicationError(fmt.Sprintf("%s failed with %s", w.Name, a.Error.Code), setback)
		}
	}
	if a.Error != nil {
		a.Error.Message = "worker " + w.Name + ": " + a.Error.Message
	}
	if sealed = w.sealer.seal(id, answerKind, a); len(sealed) > maxPayload {
		a = answer{Reply: model.Reply{Usage: reply.Usage}, Error: op.Errorf(op.CodeTooLarge, "the reply is over the 2 MiB that Temporal carries; lower the node's max_tokens")}
		sealed = w.sealer.seal(id, answerKind, a)
	}
	return sealed, nil
}

// ask returns as much of the reply as there was, even with an error.
func (w *Worker) ask(ctx context.Context, id string, request model.Request) (_ model.Reply, err error) {
	if request.Model == workersDefault {
		if request.Model, err = w.Pool.DefaultModel(ctx); err != nil {
			return model.Reply{Usage: api.Usage{Where: w.Name}}, err
		}
	}
	var (
		mu sync.Mutex
		so answer
	)
	report := func() {
		mu.Lock()
		progress := so
		mu.Unlock()
		progress.Reply.Answer, progress.Reply.Reasoning, progress.Reply.Calls = end(progress.Reply.Answer), end(progress.Reply.Reasoning), nil
		activity.RecordHeartbeat(ctx, w.sealer.seal(id, progressKind, progress))
	}
	calling, done := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-time.After(beat):
				report()
			case <-calling.Done():
				return
			}
		}
	})
	reply, err := w.Pool.Chat(calling, request, func(phase api.StepStatus, reply model.Reply) {
		mu.Lock()
		defer mu.Unlock()
		reply.Where, reply.Model = w.Name, request.Model
		so = answer{Phase: phase, Reply: reply}
	})
	done()
	beating.Wait()
	so.Reply.Answer, so.Reply.Calls = cmp.Or(reply.Answer, so.Reply.Answer), reply.Calls
	return so.Reply, err
}

func end(text string) string {
	if len(text) <= shownBytes {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-shownBytes:], "")
}
