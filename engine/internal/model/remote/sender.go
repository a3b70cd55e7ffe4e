package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

// workerDefaultModel stands for the model of a call that names none. The worker replaces it with its own default.
const workerDefaultModel = "the worker's model"

// DefaultConcurrency is how many calls an owner sends to Temporal at once.
// The rest wait in the owner's pool, where runs take turns.
const DefaultConcurrency = 64

const (
	// pollInterval is how often a call's progress is read, and the pause before a failed request is repeated.
	pollInterval = time.Second
	// requestTimeout bounds a request that Temporal, or a worker, normally answers at once.
	requestTimeout = 4 * time.Second
)

// Sender sends an owner's calls to its workers. It is a model.Server.
type Sender struct {
	config   Config
	temporal client.Client
	sealer   sealer
	onChange func()
	// errAbandoned is the cause of a context whose call is no longer wanted.
	// With any other cause, the call goes on without its owner.
	errAbandoned error
	terminations sync.WaitGroup
	closing      chan struct{}

	// mu guards status and isDefaultChosen. onChange is called with mu released.
	mu              sync.Mutex
	status          api.Endpoint
	isDefaultChosen bool

	liveness livenessCache
}

// NewSender returns a sender without contacting Temporal.
// A call is terminated at its worker only if its context ends with the cause errAbandoned.
func NewSender(
	config Config, defaultModel string, errAbandoned error, logger *slog.Logger, onChange func(),
) (*Sender, error) {
	temporal, sealer, err := config.dial("mimir owner", logger)
	return &Sender{
		config:          config,
		temporal:        temporal,
		sealer:          sealer,
		onChange:        onChange,
		errAbandoned:    errAbandoned,
		closing:         make(chan struct{}),
		status:          api.Endpoint{URL: config.URL(), Provider: api.ProviderTemporal, Model: defaultModel},
		isDefaultChosen: defaultModel != "",
	}, err
}

// Close disconnects from Temporal. The calls that workers have go on.
func (s *Sender) Close() {
	close(s.closing)
	s.terminations.Wait()
	s.temporal.Close()
}

// Chat starts a call, or finds the same call that an earlier owner started, and waits for it. It keeps waiting
// while Temporal is down or the queue has no worker, and tells the observer why.
func (s *Sender) Chat(ctx context.Context, request model.Request, observe model.Observer) (model.Reply, error) {
	id := fmt.Sprintf("mimir-%s-%s", request.Run, s.sealer.digest(request))
	sealed := s.sealer.seal(id, requestKind, request)
	if len(sealed) > maxPayloadBytes {
		return model.Reply{}, op.Errorf(op.CodeTooLarge,
			"the prompt has %.1f MiB, and Temporal carries 2; shorten it, or run without --temporal",
			float64(len(sealed))/(1<<20))
	}

	pollCtx, stopPolling := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() { s.pollProgress(pollCtx, id, observe) })
	result, err := s.awaitResult(ctx, id, request.Run, sealed)
	stopPolling()
	polling.Wait()

	if errors.Is(context.Cause(ctx), s.errAbandoned) {
		s.terminations.Go(func() { s.terminate(context.WithoutCancel(ctx), id) })
	}
	if err != nil {
		return model.Reply{}, cmp.Or(context.Cause(ctx), err)
	}
	s.setProblem(nil)
	observe(api.StepStreaming, result.Reply)
	return result.Reply, result.err()
}

// awaitResult runs the call's workflow, and tries again after each transient failure.
func (s *Sender) awaitResult(ctx context.Context, id, run string, sealedRequest []byte) (callResult, error) {
	for {
		sealedResult, err := s.runWorkflow(ctx, id, run, sealedRequest)
		if err == nil {
			return s.openResult(id, sealedResult)
		}
		if failure := s.config.explain(err); !failure.Transient || ctx.Err() != nil {
			return callResult{}, failure
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return callResult{}, context.Cause(ctx)
		}
	}
}

// runWorkflow may be cut off anywhere and called again, since a workflow is started only if its id is new.
func (s *Sender) runWorkflow(ctx context.Context, id, run string, sealedRequest []byte) ([]byte, error) {
	options := client.StartWorkflowOptions{
		ID:                       id,
		TaskQueue:                s.config.queue(),
		WorkflowExecutionTimeout: maxCallDuration,
		Priority:                 temporal.Priority{FairnessKey: run},
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowIDReusePolicy:    enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
	}
	execution, err := s.temporal.ExecuteWorkflow(ctx, options, chatName, sealedRequest)
	if err != nil {
		return nil, err
	}
	var sealedResult []byte
	err = execution.Get(ctx, &sealedResult)
	return sealedResult, err
}

func (s *Sender) openResult(id string, sealed []byte) (callResult, error) {
	var result callResult
	if err := s.sealer.open(id, answerKind, sealed, &result); err != nil {
		return callResult{}, op.Errorf(api.CodeWrongKey,
			"the answer to %s cannot be decrypted with MIMIR_TEMPORAL_KEY, so it was altered in Temporal", id)
	}
	return result, nil
}

// terminate ends a call's workflow, and keeps trying until the sender is closed. Unlike a cancellation, a termination
// needs no worker. The worker that has the call learns of it at its next heartbeat.
func (s *Sender) terminate(ctx context.Context, id string) {
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		err := s.temporal.TerminateWorkflow(attemptCtx, id, "", "its step was cancelled")
		cancel()
		_, isGone := errors.AsType[*serviceerror.NotFound](err)
		if err == nil || isGone || !s.config.explain(err).Transient {
			return
		}
		select {
		case <-time.After(pollInterval):
		case <-s.closing:
			return
		}
	}
}

// pollProgress tells the observer how far a call has come, until ctx is done.
func (s *Sender) pollProgress(ctx context.Context, id string, observe model.Observer) {
	pause := pollInterval
	for {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		progress := s.readProgress(ctx, id)
		if ctx.Err() == nil {
			observe(progress.Phase, progress.Reply)
		}
		if progress.Phase == api.StepQueued { // a long queue would keep Temporal busy with polls
			pause = min(2*pause, 4*pollInterval)
		} else {
			pause = pollInterval
		}
	}
}

// readProgress asks Temporal for the state of a call, and brings the sender's status up to date.
func (s *Sender) readProgress(ctx context.Context, id string) callResult {
	describeCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	description, err := s.temporal.DescribeWorkflow(describeCtx, id, "")
	if err != nil {
		return s.blockedProgress(ctx, s.config.explain(err))
	}
	execution := description.RawResponse
	if len(execution.PendingActivities) == 0 {
		return s.queuedProgress(ctx, id, execution)
	}

	call := execution.PendingActivities[0]
	hadWrongKey := call.LastFailure.GetApplicationFailureInfo().GetType() == failureWrongKey
	if hadWrongKey && call.HeartbeatDetails == nil {
		return s.blockedProgress(ctx, errWrongKey(call.LastFailure.Message))
	}
	if call.State != enums.PENDING_ACTIVITY_STATE_STARTED {
		return s.queuedProgress(ctx, id, execution)
	}
	s.setProblem(nil)
	return s.startedProgress(id, call)
}

// startedProgress describes a call that a worker has taken.
func (s *Sender) startedProgress(id string, call *workflowpb.PendingActivityInfo) callResult {
	worker := call.LastWorkerIdentity
	progress, err := s.openHeartbeat(id, call)
	if err != nil || progress.Reply.Where != worker { // the heartbeat may be the last of a worker that died
		return callResult{Phase: api.StepWaiting, Reply: model.Reply{Usage: api.Usage{Where: worker}}}
	}
	isQuiet := call.LastHeartbeatTime != nil && time.Since(call.LastHeartbeatTime.AsTime()) > requestTimeout
	hasText := progress.Reply.Answer != "" || progress.Reply.Reasoning != ""
	if isQuiet && hasText {
		progress.Reply.Note = worker + " has stopped reporting progress"
	}
	return progress
}

func (s *Sender) openHeartbeat(id string, call *workflowpb.PendingActivityInfo) (callResult, error) {
	var sealed []byte
	if err := converter.GetDefaultDataConverter().FromPayloads(call.HeartbeatDetails, &sealed); err != nil {
		return callResult{}, err
	}
	var progress callResult
	err := s.sealer.open(id, progressKind, sealed, &progress)
	return progress, err
}

// queuedProgress describes a call that no worker has at present.
func (s *Sender) queuedProgress(
	ctx context.Context, id string, execution *workflowservice.DescribeWorkflowExecutionResponse,
) callResult {
	isOpen := execution.WorkflowExecutionInfo.GetCloseTime() == nil
	if isOpen && !s.hasLiveWorker(ctx, id) {
		return s.blockedProgress(ctx, s.config.errNoWorker())
	}
	s.setProblem(nil)
	for _, call := range execution.PendingActivities {
		if call.LastFailure.GetTimeoutFailureInfo() != nil {
			return queuedBecause("its worker was lost; waiting for another")
		}
		if call.LastFailure != nil {
			return queuedBecause(call.LastFailure.Message + "; waiting for another worker")
		}
	}
	return queuedBecause("waiting for a free worker")
}

// blockedProgress describes a call that a problem holds up, and puts the problem in the sender's status.
func (s *Sender) blockedProgress(ctx context.Context, problem *op.Error) callResult {
	if ctx.Err() == nil {
		s.setProblem(problem)
	}
	return queuedBecause(problem.Message)
}

func queuedBecause(reason string) callResult {
	return callResult{Phase: api.StepQueued, Reply: model.Reply{Note: reason}}
}
