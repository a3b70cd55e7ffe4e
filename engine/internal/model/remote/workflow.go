package remote

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

// The names, and the JSON of the messages, are what owners and workers of different versions share.
const (
	chatName   = "mimir-chat-v1"
	modelsName = "mimir-models-v1"
	// After a failure of one of these types, another worker is tried.
	failureWrongKey    = "WrongKey"
	failureServerFault = "Setback"
)

const (
	// maxPayloadBytes is Temporal's default limit of 2 MiB, less room for its envelope.
	maxPayloadBytes = 2<<20 - 4096
	// heartbeatInterval is how often a worker reports progress, and learns of a cancellation.
	heartbeatInterval = 500 * time.Millisecond
	// heartbeatTimeout is how long a worker may be silent before it is taken for dead.
	heartbeatTimeout = 10 * time.Second
	// maxCallDuration is when Temporal drops a call that no owner came back for.
	maxCallDuration = 24 * time.Hour
)

// callResult is how a call ended. In a heartbeat, it is how far the call has come.
type callResult struct {
	Phase api.StepStatus `json:"phase,omitempty"`
	Reply model.Reply    `json:"reply"`
	Error *op.Error      `json:"error,omitempty"`
	// RetryAfter is set if the worker's server asked to be called again later.
	RetryAfter *time.Duration `json:"retry_after,omitempty"`
}

// retryAfterError is an error that says how long to wait before the next attempt.
type retryAfterError interface {
	error
	RetryAfter() time.Duration
}

func newCallResult(reply model.Reply, err error) callResult {
	result := callResult{Reply: reply}
	if err != nil {
		result.Error = op.AsError(err, api.CodeProvider)
	}
	if throttle, isThrottled := errors.AsType[retryAfterError](err); isThrottled {
		result.RetryAfter = new(throttle.RetryAfter())
	}
	return result
}

// err rebuilds the error that newCallResult was given.
func (r callResult) err() error {
	switch {
	case r.Error == nil:
		return nil
	case r.RetryAfter != nil:
		return model.Throttle(r.Error, *r.RetryAfter)
	}
	return r.Error
}

// workerModels is a worker's list of models.
type workerModels struct {
	Worker  string      `json:"worker"`
	Default string      `json:"default"`
	Models  []api.Model `json:"models"`
}

// chatWorkflow only passes sealed bytes along, so it needs no key.
func chatWorkflow(ctx workflow.Context, sealed []byte) (reply []byte, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout:   maxCallDuration,
		HeartbeatTimeout:      heartbeatTimeout,
		DisableEagerExecution: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 200 * time.Millisecond,
			MaximumInterval: 5 * time.Second,
		},
	})
	err = workflow.ExecuteActivity(ctx, chatName, sealed).Get(ctx, &reply)
	return reply, err
}

// modelsWorkflow is answered at once, even by a worker whose slots are all taken.
func modelsWorkflow(ctx workflow.Context) (reply []byte, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err = workflow.ExecuteLocalActivity(ctx, modelsName).Get(ctx, &reply)
	return reply, err
}
