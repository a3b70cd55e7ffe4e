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
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

// workersDefault is the model of a call that names none, which its worker then chooses.
const workersDefault = "the worker's model"

// DefaultConcurrency is how many calls an owner has out at once. The rest wait with it, where runs take turns.
const DefaultConcurrency = 64

const (
	// look is how often a call that is out is looked at.
	look = time.Second
	// patience bounds a question that Temporal, or a worker, answers at once.
	patience = 4 * time.Second
)

// Sender is an owner's way to its workers. It is a model.Server.
type Sender struct {
	config   Config
	temporal client.Client
	sealer   sealer
	onChange func()
	// abandoned is the cause of a context whose call is no longer wanted. With any other, the call goes on without its owner.
	abandoned error
	cancels   sync.WaitGroup
	closing   chan struct{}

	mu     sync.Mutex
	status api.Endpoint
	named  bool

	roll roll
}

// NewSender does not contact Temporal.
func NewSender(config Config, defaultModel string, abandoned error, logger *slog.Logger, onChange func()) (*Sender, error) {
	temporal, sealer, err := config.dial("mimir owner", logger)
	return &Sender{
		config: config, temporal: temporal, sealer: sealer, onChange: onChange, abandoned: abandoned, closing: make(chan struct{}),
		status: api.Endpoint{URL: config.URL(), Provider: api.ProviderTemporal, Model: defaultModel}, named: defaultModel != "",
	}, err
}

// Close leaves the calls that are out to go on.
func (s *Sender) Close() {
	close(s.closing)
	s.cancels.Wait()
	s.temporal.Close()
}

// Chat starts a call, or finds the one that an earlier owner started, and waits for it. It outlasts
// a server that is down and a queue with no worker, and tells the observer of both.
func (s *Sender) Chat(ctx context.Context, request model.Request, observe model.Observer) (model.Reply, error) {
	id := fmt.Sprintf("mimir-%s-%s", request.Run, s.sealer.name(request))
	sealed := s.sealer.seal(id, askKind, request)
	if len(sealed) > maxPayload {
		return model.Reply{}, op.Errorf(op.CodeTooLarge, "the prompt has %.1f MiB, and Temporal carries 2; shorten it, or run without --temporal", float64(len(sealed))/(1<<20))
	}
	stopLooking := s.follow(ctx, id, observe)
	a, err := s.collect(ctx, id, request.Run, sealed)
	stopLooking()
	if errors.Is(context.Cause(ctx), s.abandoned) {
		s.cancels.Go(func() { s.cancel(context.WithoutCancel(ctx), id) })
	}
	if err != nil {
		return model.Reply{}, cmp.Or(context.Cause(ctx), err)
	}
	s.note(nil)
	observe(api.StepStreaming, a.Reply)
	return a.Reply, a.err()
}

// collect may be cut off anywhere and begun again, since a workflow is started only if its id is new.
func (s *Sender) collect(ctx context.Context, id, run string, sealed []byte) (a answer, err error) {
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: s.config.queue(), WorkflowExecutionTimeout: longest, Priority: temporal.Priority{FairnessKey: run},
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
	}
	for {
		var reply []byte
		started, err := s.temporal.ExecuteWorkflow(ctx, options, chatName, sealed)
		if err == nil {
			err = started.Get(ctx, &reply)
		}
		if err == nil {
			if s.sealer.open(id, answerKind, reply, &a) != nil {
				return a, op.Errorf(api.CodeWrongKey, "the answer of %s does not open with MIMIR_TEMPORAL_KEY, so it was altered in Temporal", id)
			}
			return a, nil
		}
		if failure := s.config.explain(err); !failure.Transient || ctx.Err() != nil {
			return a, failure
		}
		select {
		case <-time.After(look):
		case <-ctx.Done():
			return a, context.Cause(ctx)
		}
	}
}

// cancel keeps trying for as long as the owner lives. The worker that has the call hears of it at its next heartbeat.
func (s *Sender) cancel(ctx context.Context, id string) {
	for {
		timed, done := context.WithTimeout(ctx, patience)
		err := s.temporal.TerminateWorkflow(timed, id, "", "its step was cancelled") // unlike a cancel, this needs no worker
		done()
		if _, gone := errors.AsType[*serviceerror.NotFound](err); err == nil || gone || !s.config.explain(err).Transient {
			return
		}
		select {
		case <-time.After(look):
		case <-s.closing:
			return
		}
	}
}

// follow tells the observer how a call stands, until stop is called.
func (s *Sender) follow(ctx context.Context, id string, observe model.Observer) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		for pause := look; ; {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			progress := s.progress(ctx, id)
			if ctx.Err() == nil {
				observe(progress.Phase, progress.Reply)
			}
			if pause = min(2*pause, 4*look); progress.Phase != api.StepQueued { // a long queue would keep Temporal busy with looks
				pause = look
			}
		}
	})
	return func() {
		cancel()
		looking.Wait()
	}
}

func waiting(why string) answer { return answer{Phase: api.StepQueued, Reply: model.Reply{Note: why}} }

func (s *Sender) progress(ctx context.Context, id string) answer {
	timed, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	description, err := s.temporal.DescribeWorkflow(timed, id, "")
	if err != nil {
		return s.troubled(ctx, s.config.explain(err))
	}
	described := description.RawResponse
	if len(described.PendingActivities) == 0 {
		return s.queued(ctx, id, described)
	}
	call := described.PendingActivities[0]
	switch failure := call.LastFailure; {
	case failure.GetApplicationFailureInfo().GetType() == wrongKey && call.HeartbeatDetails == nil:
		return s.troubled(ctx, errWrongKey(failure.Message))
	case call.State != enums.PENDING_ACTIVITY_STATE_STARTED:
		return s.queued(ctx, id, described)
	}
	s.note(nil)
	progress := answer{Phase: api.StepWaiting, Reply: model.Reply{Usage: api.Usage{Where: call.LastWorkerIdentity}}}
	var sealed []byte
	var beat answer
	if converter.GetDefaultDataConverter().FromPayloads(call.HeartbeatDetails, &sealed) == nil && s.sealer.open(id, progressKind, sealed, &beat) == nil &&
		beat.Reply.Where == call.LastWorkerIdentity { // or it is the last word of a worker that died
		progress = beat
	}
	if quiet := time.Since(call.LastHeartbeatTime.AsTime()); call.LastHeartbeatTime != nil && quiet > patience && progress.Reply.Answer+progress.Reply.Reasoning != "" {
		progress.Reply.Note = call.LastWorkerIdentity + " has gone quiet"
	}
	return progress
}

func (s *Sender) queued(ctx context.Context, id string, described *workflowservice.DescribeWorkflowExecutionResponse) answer {
	if described.WorkflowExecutionInfo.GetCloseTime() == nil && !s.attended(ctx, id) {
		return s.troubled(ctx, s.config.errNoWorker())
	}
	s.note(nil)
	for _, call := range described.PendingActivities {
		if call.LastFailure.GetTimeoutFailureInfo() != nil {
			return waiting("its worker was lost; waiting for another")
		} else if call.LastFailure != nil {
			return waiting(call.LastFailure.Message + "; waiting for another worker")
		}
	}
	return waiting("waiting for a free worker")
}

func (s *Sender) troubled(ctx context.Context, problem *op.Error) answer {
	if ctx.Err() == nil {
		s.note(problem)
	}
	return waiting(problem.Message)
}
