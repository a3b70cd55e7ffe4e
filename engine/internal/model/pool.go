package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Server is where calls can be sent: an Endpoint, or workers elsewhere.
type Server interface {
	Chat(context.Context, Request, Observer) (Reply, error)
	// Models asks for the chat models, the best default first, and brings Status up to date.
	Models(context.Context) ([]api.Model, error)
	Status() api.Endpoint
	// DefaultModel, Choose and Resolve are used only for the sole server of a pool.
	DefaultModel(context.Context) (string, error)
	Choose(name string)
	Resolve(ctx context.Context, name string) (string, error)
	Close()
}

// Pool shares model servers among all runs. It is safe for concurrent use.
//
// mu guards the fields below it, and the changing fields of every member. A method whose name ends in Locked needs
// mu held, and so do the methods of member that read those fields. mu is taken before an endpoint's lock.
type Pool struct {
	members        []*member // fixed once the pool is made
	onChange       func()
	probeIntervals probeIntervals

	background context.Context // ends when the pool is closed
	stop       context.CancelFunc
	probes     sync.WaitGroup
	probeEnded op.Signal

	mu         sync.Mutex
	queues     map[string]*runQueue // by run
	lastTicket int                  // counts the slots that have been handed out
	// defaultModel is not used with a sole server, which has its own.
	defaultModel    string
	isDefaultChosen bool // the user chose it, so it is not guessed
}

// member is a server together with what its pool knows about it. Server and Config are fixed.
type member struct {
	Server
	Config

	load    int // the slots in use
	traffic trafficStats
	// workers has the traffic of each remote worker that has answered through this member.
	workers map[string]*trafficStats

	listed    []api.Model
	hasListed bool
	isProbing bool
	probedAt  time.Time
	// problem is nil while the member is healthy. Only a probe that begins after cooldownUntil can clear it.
	problem       *op.Error
	cooldownUntil time.Time
	// reachable ends, and is replaced, when the member does not answer a probe.
	reachable       context.Context
	markUnreachable context.CancelCauseFunc
}

// NewPool returns a pool of endpoints without contacting them. The first config may name the default model.
func NewPool(configs []Config, onChange func()) (*Pool, error) {
	var members []*member
	for _, config := range configs {
		e, err := newEndpoint(config, onChange)
		if err != nil {
			return nil, err
		}
		members = append(members, &member{Server: e, Config: config})
	}
	return newPool(members, onChange), nil
}

// PoolOf returns a pool of one server that is not an Endpoint, such as remote workers.
func PoolOf(server Server, config Config, onChange func()) *Pool {
	return newPool([]*member{{Server: server, Config: config}}, onChange)
}

func newPool(members []*member, onChange func()) *Pool {
	p := &Pool{
		members:         members,
		onChange:        onChange,
		probeIntervals:  defaultProbeIntervals,
		queues:          map[string]*runQueue{},
		defaultModel:    members[0].Model,
		isDefaultChosen: members[0].Model != "",
	}
	p.background, p.stop = context.WithCancel(context.Background())
	for _, m := range members {
		m.Concurrency = cmp.Or(m.Concurrency, defaultConcurrency)
		m.workers = map[string]*trafficStats{}
		m.reachable, m.markUnreachable = context.WithCancelCause(context.Background())
	}
	return p
}

// soleServer returns the pool's server if it is the only one and is not limited to certain models.
// Such a pool has nothing to choose or to probe.
func (p *Pool) soleServer() (server Server, isSole bool) {
	return p.members[0].Server, len(p.members) == 1 && p.members[0].Config.Models == nil
}

// Close stops the probes and closes every server.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop() // under the lock, so that no probe starts after the wait below has begun
	p.mu.Unlock()
	p.probes.Wait()
	for _, m := range p.members {
		m.Close()
	}
}

// Chat makes a call at the least loaded member that has the model. If the call fails through that member's fault,
// it goes to the next member. Each member is tried at most once.
func (p *Pool) Chat(ctx context.Context, request Request, observe Observer) (Reply, error) {
	observe(api.StepQueued, Reply{})
	request.Effort = cmp.Or(request.Effort, p.members[0].Effort)
	w := &waiter{model: request.Model, run: request.Run}
	if _, isSole := p.soleServer(); !isSole {
		p.probeUntil(ctx, func() bool { return len(p.candidatesLocked(w)) > 0 })
	}

	var failure error // what to report if every member fails
	for {
		m, err := p.acquire(ctx, w)
		if err != nil {
			return Reply{}, err
		}
		if m == nil && failure != nil {
			return Reply{}, failure
		}
		if m == nil {
			return Reply{}, p.errNoMember(request.Model)
		}

		reply, partial, err := p.chatAt(ctx, m, request, observe)
		isServerFault := ctx.Err() == nil && IsServerFault(err, request)
		p.finishCall(w, m, partial, err, isServerFault)
		if !isServerFault {
			return m.withSourceAndCost(reply, request.Model), err
		}

		// A later failure must not hide a throttle, which the run would wait out.
		if _, isThrottled := errors.AsType[throttled](failure); !isThrottled {
			failure = err
		}
		if len(p.members) > len(w.tried) {
			observe(api.StepQueued, Reply{Note: m.Name + " failed; trying another endpoint"})
		}
	}
}

// chatAt makes a call at one member. partial is the reply as far as it came, even if the call failed.
// Until the reply begins, the call is cancelled if a probe finds the member unreachable.
func (p *Pool) chatAt(
	ctx context.Context, m *member, request Request, observe Observer,
) (reply, partial Reply, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.mu.Lock()
	reachable := m.reachable
	p.mu.Unlock()
	stopWatching := context.AfterFunc(reachable, func() { cancel(context.Cause(reachable)) })
	defer stopWatching()

	reply, err = m.Chat(ctx, request, func(phase api.StepStatus, progress Reply) {
		partial = m.withSourceAndCost(progress, request.Model)
		if phase == api.StepStreaming {
			stopWatching()
		}
		observe(phase, partial)
	})
	return reply, partial, err
}

// IsServerFault reports whether a call failed because of its server, so that another server might succeed.
// It is false for a fault of the request, and for the node's own time limit.
func IsServerFault(err error, request Request) bool {
	failure, hasCode := errors.AsType[*op.Error](err)
	if !hasCode {
		return false
	}
	switch failure.Code {
	case api.CodeUnreachable, api.CodeStreamBroken, api.CodeRateLimited, api.CodeNoModel:
		return true
	case api.CodeTimeout:
		return request.Timeout == 0
	}
	_, isMisconfigured := errors.AsType[misconfigured](err)
	return isMisconfigured || (failure.Code == api.CodeProvider && failure.Transient)
}

// Embed returns a vector for each text, from the first endpoint that may have the model and does not fail.
func (p *Pool) Embed(ctx context.Context, model string, texts []string) (vectors [][]float32, err error) {
	err = op.Errorf(api.CodeNoModel,
		"no endpoint has the embedding model %q; add it to an endpoint's models in config.toml", model)
	for _, m := range p.members {
		e, isEndpoint := m.Server.(*Endpoint)
		if !isEndpoint || !p.mayEmbedAt(m, model) {
			continue
		}
		vectors, err = e.Embed(ctx, model, texts)
		if !IsServerFault(err, Request{}) {
			break
		}
	}
	return vectors, err
}

// mayEmbedAt allows only a member where the user would expect the model,
// since notes must not reach a hosted provider by chance.
func (p *Pool) mayEmbedAt(m *member, model string) bool {
	if len(p.members) == 1 {
		return true
	}
	if m.Config.Models != nil {
		return slices.Contains(m.Config.Models, model)
	}
	return m.Status().Provider == Ollama
}

// Pull starts to download a model. It refuses unless the pool has exactly one endpoint.
func (p *Pool) Pull(ctx context.Context, name string) error {
	if e, isEndpoint := p.members[0].Server.(*Endpoint); isEndpoint && len(p.members) == 1 {
		return e.Pull(ctx, name)
	}
	return op.Errorf(op.CodeInvalidParams,
		"calls go to several machines; run `ollama pull %s` on each machine that needs the model", name)
}

// trafficStats totals the calls to one server or worker since Mimir started.
type trafficStats struct{ api.Traffic }

func (t *trafficStats) add(reply Reply, failed bool) {
	const latestWeight = 0.3 // in the moving average of the speed
	t.Calls++
	t.Cost += reply.Cost
	t.Tokens += reply.PromptTokens + reply.CompletionTokens
	t.LastAt = time.Now()
	if failed {
		t.Failures++
	}
	if reply.TokensPerSecond > 0 {
		before := cmp.Or(t.TokensPerSecond, reply.TokensPerSecond)
		t.TokensPerSecond = before + (reply.TokensPerSecond-before)*latestWeight
	}
}

// recordCall adds a call to the member's traffic, and to that of the worker that answered, if one did.
func (m *member) recordCall(reply Reply, failed bool) {
	m.traffic.add(reply, failed)
	worker := reply.Where
	if worker == "" || worker == m.Name {
		return
	}
	if m.workers[worker] == nil {
		m.workers[worker] = &trafficStats{}
	}
	m.workers[worker].add(reply, failed)
}

// Servers describes each member, without contacting any.
func (p *Pool) Servers() []api.Server {
	servers := make([]api.Server, len(p.members))
	for i, m := range p.members {
		servers[i].Endpoint = m.Status()
		if e, isEndpoint := m.Server.(*Endpoint); isEndpoint {
			servers[i].Learnt = e.Learnt()
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for i, m := range p.members {
		server := &servers[i]
		server.Name = m.Name
		server.Load = m.load
		server.Concurrency = m.Concurrency
		server.Traffic = m.traffic.Traffic
		server.Models = m.models()
		if _, isSole := p.soleServer(); !isSole {
			server.Problem = m.problem
			server.Checked = !m.probedAt.IsZero()
		}
		for _, name := range slices.Sorted(maps.Keys(m.workers)) {
			server.Workers = append(server.Workers, api.Worker{Name: name, Traffic: m.workers[name].Traffic})
		}
	}
	return servers
}
