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
	// maxAttempts bounds how often a call is tried when the workers' own model servers fail.
	maxAttempts = 5
	// heartbeatTextBytes is how much of a reply's end goes into a heartbeat.
	heartbeatTextBytes = 16 << 10
	// recheckInterval is the pause before a server that does not answer is asked again.
	recheckInterval = 2 * time.Second
)

// Worker answers the calls of a queue with its own model servers.
type Worker struct {
	Config
	Name string
	Pool *model.Pool
	// Log gets the worker's state, and never a prompt or a reply. Detail gets Temporal's own messages.
	Log, Detail *slog.Logger

	sealer sealer
	// serverFailed asks takeCalls to check whether the model server is still up.
	serverFailed chan struct{}
	cooldown     cooldown
}

// Serve works until ctx is done, and then gives the calls under way 30 seconds.
// While its model server is down it takes no calls, and leaves them to the other workers.
func (w *Worker) Serve(ctx context.Context) error {
	temporal, sealer, err := w.dial(w.Name, w.Detail)
	if err != nil {
		return err
	}
	defer temporal.Close()
	w.sealer = sealer
	w.serverFailed = make(chan struct{}, 1)
	worker.SetStickyWorkflowCacheSize(0) // or a dead worker would hold up the workflows that it had

	lastLogged := "" // a problem that persists is logged once
	for ctx.Err() == nil {
		problem := w.checkReady(ctx, temporal)
		if problem == nil {
			lastLogged = ""
			problem = w.takeCalls(ctx, temporal)
		}
		if op.HasCode(problem, api.CodeTemporal) && !op.AsError(problem, "").Transient {
			return problem
		}
		if problem != nil && problem.Error() != lastLogged && ctx.Err() == nil {
			lastLogged = problem.Error()
			w.Log.Warn("waiting", "because", lastLogged)
		}
		select {
		case <-time.After(recheckInterval):
		case <-ctx.Done():
		}
	}
	return nil
}

// checkReady returns an error unless both Temporal and the model server answer.
func (w *Worker) checkReady(ctx context.Context, temporal client.Client) error {
	if _, err := countPollers(ctx, temporal, w.Config); err != nil {
		return w.explain(err)
	}
	_, err := w.Pool.Resolve(ctx, "")
	return err
}

// takeCalls takes calls until ctx is done or the model server is found to be down.
func (w *Worker) takeCalls(ctx context.Context, temporal client.Client) error {
	slots := 0
	for _, server := range w.Pool.Servers() {
		slots += server.Concurrency
	}
	tuner, err := newTuner(slots, &w.cooldown)
	if err != nil {
		return err
	}

	fatal := make(chan error, 1)
	poller := worker.New(temporal, w.queue(), worker.Options{
		Tuner:                            tuner,
		DefaultHeartbeatThrottleInterval: heartbeatInterval,
		MaxHeartbeatThrottleInterval:     heartbeatInterval,
		WorkerStopTimeout:                30 * time.Second,
		OnFatalError:                     func(err error) { fatal <- err },
	})
	poller.RegisterWorkflowWithOptions(chatWorkflow, workflow.RegisterOptions{Name: chatName})
	poller.RegisterWorkflowWithOptions(modelsWorkflow, workflow.RegisterOptions{Name: modelsName})
	poller.RegisterActivityWithOptions(w.chatActivity, activity.RegisterOptions{Name: chatName})
	poller.RegisterActivityWithOptions(w.modelsActivity, activity.RegisterOptions{Name: modelsName})
	if err := poller.Start(); err != nil {
		return w.explain(err)
	}
	defer poller.Stop()

	w.Log.Info("taking calls", "as", w.Name, "from", w.URL(), "at_once", slots, "default_model", w.Pool.Status().Model)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-fatal:
			return w.explain(err)
		case <-w.serverFailed:
			if _, err := w.Pool.Resolve(ctx, ""); err != nil {
				return err
			}
		}
	}
}

func (w *Worker) modelsActivity(ctx context.Context) ([]byte, error) {
	models, _ := w.Pool.Models(ctx) // a worker whose server is down has no models
	listed := workerModels{Worker: w.Name, Default: w.Pool.Status().Model, Models: models}
	return w.sealer.seal(activity.GetInfo(ctx).WorkflowExecution.ID, answerKind, listed), nil
}

// chatActivity makes one model call. It returns an error only to have the call tried again.
// Temporal stores that error unencrypted, so its text names only the worker and a code.
func (w *Worker) chatActivity(ctx context.Context, sealedRequest []byte) ([]byte, error) {
	info := activity.GetInfo(ctx)
	id := info.WorkflowExecution.ID
	var request model.Request
	if err := w.sealer.open(id, requestKind, sealedRequest, &request); err != nil {
		w.Log.Warn("cannot decrypt a call; give this worker the same MIMIR_TEMPORAL_KEY as its owner", "call", id)
		w.cooldown.record(true)
		return nil, temporal.NewApplicationError(w.Name, failureWrongKey)
	}

	reply, err := w.callModel(ctx, id, request)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	result := newCallResult(reply, err)
	isServerFault := model.IsServerFault(err, request)
	w.cooldown.record(isServerFault)
	if isServerFault {
		select {
		case w.serverFailed <- struct{}{}:
		default: // a check is already due
		}
		w.Log.Warn("a call failed", "call", id, "code", result.Error.Code)
		if info.Attempt < maxAttempts {
			message := fmt.Sprintf("%s failed with %s", w.Name, result.Error.Code)
			return nil, temporal.NewApplicationError(message, failureServerFault)
		}
	}

	if result.Error != nil {
		result.Error.Message = "worker " + w.Name + ": " + result.Error.Message
	}
	return w.sealResult(id, result), nil
}

// sealResult seals a result, or an error in its place if the result is too large for Temporal.
func (w *Worker) sealResult(id string, result callResult) []byte {
	sealed := w.sealer.seal(id, answerKind, result)
	if len(sealed) <= maxPayloadBytes {
		return sealed
	}
	return w.sealer.seal(id, answerKind, callResult{
		Reply: model.Reply{Usage: result.Reply.Usage},
		Error: op.Errorf(op.CodeTooLarge, "the reply is over the 2 MiB that Temporal carries; lower the node's max_tokens"),
	})
}

// callModel sends heartbeats while the model replies. It returns as much of the reply as came, even with an error.
func (w *Worker) callModel(ctx context.Context, id string, request model.Request) (model.Reply, error) {
	if request.Model == workerDefaultModel {
		defaultModel, err := w.Pool.DefaultModel(ctx)
		if err != nil {
			return model.Reply{Usage: api.Usage{Where: w.Name}}, err
		}
		request.Model = defaultModel
	}

	var progress latestProgress
	callCtx, cancel := context.WithCancel(ctx)
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() { w.sendHeartbeats(callCtx, id, &progress) })
	final, err := w.Pool.Chat(callCtx, request, func(phase api.StepStatus, partial model.Reply) {
		partial.Where = w.Name
		partial.Model = request.Model
		progress.set(callResult{Phase: phase, Reply: partial})
	})
	cancel()
	heartbeats.Wait()

	reply := progress.get().Reply
	reply.Answer = cmp.Or(final.Answer, reply.Answer)
	reply.Calls = final.Calls
	return reply, err
}

// sendHeartbeats reports the end of the reply so far, until ctx is done.
func (w *Worker) sendHeartbeats(ctx context.Context, id string, progress *latestProgress) {
	for {
		select {
		case <-time.After(heartbeatInterval):
		case <-ctx.Done():
			return
		}
		heartbeat := progress.get()
		heartbeat.Reply.Answer = tail(heartbeat.Reply.Answer)
		heartbeat.Reply.Reasoning = tail(heartbeat.Reply.Reasoning)
		heartbeat.Reply.Calls = nil
		activity.RecordHeartbeat(ctx, w.sealer.seal(id, progressKind, heartbeat))
	}
}

// latestProgress passes a call's progress from its observer to its heartbeats.
type latestProgress struct {
	mu    sync.Mutex
	value callResult
}

func (p *latestProgress) set(value callResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.value = value
}

func (p *latestProgress) get() callResult {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.value
}

// tail returns as much of the end of a text as goes into a heartbeat.
func tail(text string) string {
	if len(text) <= heartbeatTextBytes {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-heartbeatTextBytes:], "")
}
