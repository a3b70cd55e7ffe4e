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
	insecure = regexp.MustCompile(`tls:|x509:|authentication handshake`)
	tooLarge = regexp.MustCompile(`(?i)exceeds? .*limit|larger than max|size limit`)
)

// explain words a failure of Temporal. One that may pass by itself is transient.
func (c Config) explain(err error) *op.Error {
	_, noNamespace := errors.AsType[*serviceerror.NamespaceNotFound](err)
	_, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
	code := serviceerror.ToStatus(err).Code()
	for cause := err; cause != nil && code == codes.Unknown; cause = errors.Unwrap(cause) {
		code = serviceerror.ToStatus(cause).Code()
	}
	switch text := err.Error(); {
	case noNamespace:
		return op.Errorf(api.CodeTemporal, "Temporal at %s has no namespace %q; create it, or set --temporal-namespace", c.Address, c.namespace())
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return op.Errorf(api.CodeTemporal, "Temporal at %s refused the credentials (%.200s); check MIMIR_TEMPORAL_API_KEY and --temporal-namespace", c.Address, text)
	case insecure.MatchString(text):
		return op.Errorf(api.CodeTemporal, "no secure connection to Temporal at %s (%.300s); check --temporal-tls and --temporal-ca", c.Address, text)
	case tooLarge.MatchString(text) && code != codes.ResourceExhausted || strings.Contains(text, "larger than max"):
		return op.Errorf(op.CodeTooLarge, "the call is over the limit of this Temporal (%.200s); shorten the prompt or the reply", text)
	case ended || code == codes.InvalidArgument:
		return op.Errorf(api.CodeTemporal, "Temporal ended the call: %.300s", text)
	case code == codes.NotFound:
		return op.Transientf(api.CodeTemporal, "Temporal has not taken the call yet")
	}
	return op.Transientf(api.CodeTemporal, "Temporal at %s does not answer; start it, or check --temporal and --temporal-tls", c.Address)
}

func (c Config) errNoWorker() *op.Error {
	return op.Transientf(api.CodeNoWorker, "no worker is on the queue %q; start one with `mimir-tui worker --temporal %s`", c.queue(), c.Address)
}

func errWrongKey(worker string) *op.Error {
	return op.Transientf(api.CodeWrongKey, "a worker has another MIMIR_TEMPORAL_KEY than this Mimir (%.100s); give both the same", worker)
}

// pollers counts the workers that Temporal has heard from in the last minutes.
func pollers(ctx context.Context, temporal client.Client, c Config) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	queue, err := temporal.DescribeTaskQueue(ctx, c.queue(), enums.TASK_QUEUE_TYPE_WORKFLOW)
	return len(queue.GetPollers()), err
}

// roll is the last that was known of whether any worker is there.
type roll struct {
	mu       sync.Mutex
	at       time.Time
	attended bool
}

// attended asks a question that only a living worker can answer, since Temporal lists a dead one for minutes. All calls share the answer.
func (s *Sender) attended(ctx context.Context, id string) bool {
	s.roll.mu.Lock()
	defer s.roll.mu.Unlock()
	if time.Since(s.roll.at) > patience/2 {
		timed, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		count, err := pollers(timed, s.temporal, s.config)
		if count > 0 {
			_, err = s.temporal.QueryWorkflow(timed, id, "", client.QueryTypeStackTrace)
		}
		if ctx.Err() != nil {
			return true // the call has ended, which says nothing of the others
		}
		s.roll.at, s.roll.attended = time.Now(), count > 0 && err == nil
	}
	return s.roll.attended
}

func (s *Sender) note(problem *op.Error) {
	s.update(func(status *api.Endpoint) { status.Checked, status.Problem = true, problem })
}

func (s *Sender) update(change func(*api.Endpoint)) {
	s.mu.Lock()
	before := s.status
	if change(&s.status); before.Problem != nil && s.status.Problem != nil && *before.Problem == *s.status.Problem {
		s.status.Problem = before.Problem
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
	s.update(func(status *api.Endpoint) { status.Model, s.named = name, true })
}

// DefaultModel asks nobody, so that a call is the same whether or not a worker is there.
func (s *Sender) DefaultModel(context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.named {
		return s.status.Model, nil
	}
	return workersDefault, nil
}

// Models returns those of one worker. The workers of a queue are taken to have the same.
func (s *Sender) Models(ctx context.Context) ([]api.Model, error) {
	o, problem := s.offer(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.update(func(status *api.Endpoint) {
		if status.Checked, status.Problem = true, problem; !s.named {
			status.Model = cmp.Or(o.Default, status.Model)
		}
	})
	if problem != nil {
		return nil, problem
	}
	return o.Models, nil
}

func (s *Sender) offer(ctx context.Context) (o offer, _ *op.Error) {
	if count, err := pollers(ctx, s.temporal, s.config); err != nil {
		return o, s.config.explain(err)
	} else if count == 0 {
		return o, s.config.errNoWorker()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id := "mimir-models-" + rand.Text()
	asked, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: s.config.queue(), WorkflowExecutionTimeout: patience}, modelsName)
	if err != nil {
		return o, s.config.explain(err)
	}
	var sealed []byte
	if asked.Get(ctx, &sealed) != nil {
		return o, s.config.errNoWorker()
	} else if s.sealer.open(id, answerKind, sealed, &o) != nil {
		return o, errWrongKey("the one that answered")
	}
	return o, nil
}

// Resolve implements model.Server.
func (s *Sender) Resolve(ctx context.Context, name string) (string, error) {
	models, err := s.Models(ctx)
	name = cmp.Or(name, s.Status().Model)
	if err == nil && len(models) > 0 && !model.Lists(models, name) {
		err = op.Errorf(api.CodeNoModel, "the worker that answered has no model %q; get it on each worker, or choose another with --model", name)
	}
	return name, err
}
