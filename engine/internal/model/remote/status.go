package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/op"
)

var (
	tlsFailure = regexp.MustCompile(`tls:|x509:|authentication handshake`)
	tooLarge   = regexp.MustCompile(`(?i)exceeds? .*limit|larger than max|size limit`)
)

// explain turns an error of Temporal into a message that names the cause and the fix.
// A failure that may pass by itself is transient.
func (c Config) explain(err error) *op.Error {
	_, lacksNamespace := errors.AsType[*serviceerror.NamespaceNotFound](err)
	_, hasEnded := errors.AsType[*temporal.WorkflowExecutionError](err)
	code := grpcCode(err)
	text := err.Error()
	isTooLarge := (tooLarge.MatchString(text) && code != codes.ResourceExhausted) ||
		strings.Contains(text, "larger than max")
	switch {
	case lacksNamespace:
		return op.Errorf(api.CodeTemporal,
			"Temporal at %s has no namespace %q; create it, or set --temporal-namespace", c.Address, c.namespace())
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return op.Errorf(api.CodeTemporal,
			"Temporal at %s refused the credentials (%.200s); check MIMIR_TEMPORAL_API_KEY and --temporal-namespace",
			c.Address, text)
	case tlsFailure.MatchString(text):
		return op.Errorf(api.CodeTemporal,
			"no secure connection to Temporal at %s (%.300s); check --temporal-tls and --temporal-ca", c.Address, text)
	case isTooLarge:
		return op.Errorf(op.CodeTooLarge,
			"the call is over the limit of this Temporal (%.200s); shorten the prompt or the reply", text)
	case hasEnded || code == codes.InvalidArgument:
		return op.Errorf(api.CodeTemporal, "Temporal hasEnded the call: %.300s", text)
	case code == codes.NotFound:
		return op.Transientf(api.CodeTemporal, "Temporal has not taken the call yet")
	}
	return op.Transientf(api.CodeTemporal,
		"Temporal at %s does not answer; start it, or check --temporal and --temporal-tls", c.Address)
}

// grpcCode returns the first known gRPC status code in an error's chain.
func grpcCode(err error) codes.Code {
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if code := serviceerror.ToStatus(cause).Code(); code != codes.Unknown {
			return code
		}
	}
	return codes.Unknown
}

func (c Config) errNoWorker() *op.Error {
	return op.Transientf(api.CodeNoWorker,
		"no worker is on the queue %q; start one with `mimir-tui worker --temporal %s`", c.queue(), c.Address)
}

func errWrongKey(worker string) *op.Error {
	return op.Transientf(api.CodeWrongKey,
		"a worker has another MIMIR_TEMPORAL_KEY than this Mimir (%.100s); give both the same", worker)
}

// countPollers counts the workers that have polled the queue in the last few minutes.
func countPollers(ctx context.Context, temporal client.Client, c Config) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	queue, err := temporal.DescribeTaskQueue(ctx, c.queue(), enums.TASK_QUEUE_TYPE_WORKFLOW)
	return len(queue.GetPollers()), err
}

// livenessCache remembers whether a worker was alive at the last check.
// mu is held during a check, so that all waiting calls share one answer.
type livenessCache struct {
	mu        sync.Mutex
	checkedAt time.Time
	hasWorker bool
}

// hasLiveWorker sends a query that only a live worker can answer, since Temporal lists a dead worker for minutes.
func (s *Sender) hasLiveWorker(ctx context.Context, id string) bool {
	cache := &s.liveness
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.checkedAt) <= requestTimeout/2 {
		return cache.hasWorker
	}

	checkCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	count, err := countPollers(checkCtx, s.temporal, s.config)
	if count > 0 {
		_, err = s.temporal.QueryWorkflow(checkCtx, id, "", client.QueryTypeStackTrace)
	}
	if ctx.Err() != nil {
		return true // this call has ended, which says nothing about the workers
	}
	cache.checkedAt = time.Now()
	cache.hasWorker = count > 0 && err == nil
	return cache.hasWorker
}

func (s *Sender) setProblem(problem *op.Error) {
	s.update(func(status *api.Endpoint) {
		status.Checked = true
		status.Problem = problem
	})
}

// update runs change under the lock, and calls onChange if the status then differs.
func (s *Sender) update(change func(*api.Endpoint)) {
	s.mu.Lock()
	before := s.status
	change(&s.status)
	if before.Problem != nil && s.status.Problem != nil && *before.Problem == *s.status.Problem {
		s.status.Problem = before.Problem // an equal problem is no change
	}
	changed := s.status != before
	s.mu.Unlock()
	if changed {
		s.onChange()
	}
}

// Status implements model.Server.
func (s *Sender) Status() api.Endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// Choose implements model.Server.
func (s *Sender) Choose(name string) {
	s.update(func(status *api.Endpoint) {
		status.Model = name
		s.isDefaultChosen = true
	})
}

// DefaultModel contacts no worker, so that a call is the same whether or not a worker is there.
func (s *Sender) DefaultModel(context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isDefaultChosen {
		return s.status.Model, nil
	}
	return workerDefaultModel, nil
}

// Models returns the models of one worker. All workers of a queue are assumed to have the same models.
func (s *Sender) Models(ctx context.Context) ([]api.Model, error) {
	listed, problem := s.askWorkerForModels(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.update(func(status *api.Endpoint) {
		status.Checked = true
		status.Problem = problem
		if !s.isDefaultChosen {
			status.Model = cmp.Or(listed.Default, status.Model)
		}
	})
	if problem != nil {
		return nil, problem
	}
	return listed.Models, nil
}

func (s *Sender) askWorkerForModels(ctx context.Context) (workerModels, *op.Error) {
	count, err := countPollers(ctx, s.temporal, s.config)
	if err != nil {
		return workerModels{}, s.config.explain(err)
	}
	if count == 0 {
		return workerModels{}, s.config.errNoWorker()
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	id := "mimir-models-" + rand.Text()
	options := client.StartWorkflowOptions{ID: id, TaskQueue: s.config.queue(), WorkflowExecutionTimeout: requestTimeout}
	execution, err := s.temporal.ExecuteWorkflow(ctx, options, modelsName)
	if err != nil {
		return workerModels{}, s.config.explain(err)
	}
	var sealed []byte
	if err := execution.Get(ctx, &sealed); err != nil {
		return workerModels{}, s.config.errNoWorker()
	}

	var listed workerModels
	if err := s.sealer.open(id, answerKind, sealed, &listed); err != nil {
		return workerModels{}, errWrongKey("the worker that answered")
	}
	return listed, nil
}

// Resolve implements model.Server.
func (s *Sender) Resolve(ctx context.Context, name string) (string, error) {
	models, err := s.Models(ctx)
	name = cmp.Or(name, s.Status().Model)
	if err == nil && len(models) > 0 && !model.HasModel(models, name) {
		err = op.Errorf(api.CodeNoModel,
			"the worker that answered has no model %q; get it on each worker, or choose another with --model", name)
	}
	return name, err
}
