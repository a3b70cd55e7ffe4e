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
	// wrongKey and setback are the types of the failures after which another worker is tried.
	wrongKey, setback = "WrongKey", "Setback"
)

const (
	// maxPayload is Temporal's usual limit of 2 MiB, less room for its envelope.
	maxPayload = 2<<20 - 4096
	// beat is how often a worker reports, and hears of a cancel. After silence, it is taken for dead.
	beat, silence = 500 * time.Millisecond, 10 * time.Second
	// longest is when Temporal drops a call that no owner came back for.
	longest = 24 * time.Hour
)

// answer is how a call ended, or as a heartbeat, how far it has come.
type answer struct {
	Phase api.StepStatus `json:"phase,omitempty"`
	Reply model.Reply    `json:"reply"`
	Error *op.Error      `json:"error,omitempty"`
	// RetryAfter is set if the worker's server asked to be called again later.
	RetryAfter *time.Duration `json:"retry_after,omitempty"`
}

func answerOf(reply model.Reply, err error) answer {
	a := answer{Reply: reply}
	if err != nil {
		a.Error = op.AsError(err, api.CodeProvider)
	}
	if asked, is := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](err); is {
		a.RetryAfter = new(asked.RetryAfter())
	}
	return a
}

func (a answer) err() error {
	switch {
	case a.Error == nil:
		return nil
	case a.RetryAfter != nil:
		return model.Throttle(a.Error, *a.RetryAfter)
	}
	return a.Error
}

// offer is what a worker can do.
type offer struct {
	Worker  string      `json:"worker"`
	Default string      `json:"default"`
	Models  []api.Model `json:"models"`
}

// chatWorkflow only passes sealed bytes along, so it needs no key.
func chatWorkflow(ctx workflow.Context, sealed []byte) (reply []byte, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longest, HeartbeatTimeout: silence, DisableEagerExecution: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 5 * time.Second},
	})
	err = workflow.ExecuteActivity(ctx, chatName, sealed).Get(ctx, &reply)
	return reply, err
}

// modelsWorkflow is answered at once, even by a worker whose places are all taken.
func modelsWorkflow(ctx workflow.Context) (reply []byte, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: silence, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
	err = workflow.ExecuteLocalActivity(ctx, modelsName).Get(ctx, &reply)
	return reply, err
}
