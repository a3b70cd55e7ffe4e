package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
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
	// DefaultModel, Choose and Resolve are used only while it is alone in its pool.
	DefaultModel(context.Context) (string, error)
	Choose(name string)
	Resolve(ctx context.Context, name string) (string, error)
	Close()
}

// Price is that of a million tokens, in whatever money the user counts in.
type Price struct{ Input, Output float64 }

// anyModel stands in Config.Prices for the models that are not named there.
const anyModel = "*"

// Pool shares some servers among all runs. It is safe for concurrent use.
type Pool struct {
	members  []*member
	onChange func()
	pace     pace

	background context.Context
	stop       context.CancelFunc
	probes     sync.WaitGroup
	probed     op.Signal

	mu      sync.Mutex
	lines   map[string]*line // by run
	tickets int
	model   string // the default, where there are several members
	named   bool
}

// member is a server with what its pool knows of it, under the pool's lock.
type member struct {
	Server
	Config
	load  int
	tally tally
	// workers has a tally for each that has answered through this member.
	workers map[string]*tally

	listed    []api.Model
	known     bool // it has given its list
	probing   bool
	probedAt  time.Time
	problem   *op.Error
	restUntil time.Time
	// present ends, and is replaced, when it does not answer a probe.
	present context.Context
	gone    context.CancelCauseFunc
}

// NewPool returns a pool of endpoints without contacting any. The first names the default model, if any does.
func NewPool(configs []Config, onChange func()) (*Pool, error) {
	var members []*member
	for _, config := range configs {
		e, err := newEndpoint(config, onChange)
		if err != nil {
			return nil, err
		}
		members = append(members, &member{Server: e, Config: config})
	}
	return poolOf(members, onChange), nil
}

// PoolOf returns a pool of one server that is no endpoint.
func PoolOf(server Server, config Config, onChange func()) *Pool {
	return poolOf([]*member{{Server: server, Config: config}}, onChange)
}

func poolOf(members []*member, onChange func()) *Pool {
	p := &Pool{members: members, onChange: onChange, pace: usualPace, lines: map[string]*line{}, model: members[0].Model}
	p.named = p.model != ""
	p.background, p.stop = context.WithCancel(context.Background())
	for _, m := range members {
		m.Concurrency, m.workers = cmp.Or(m.Concurrency, defaultConcurrency), map[string]*tally{}
		m.present, m.gone = context.WithCancelCause(context.Background())
	}
	return p
}

// alone returns the one server of a pool that has no other, and so nothing to choose or to watch.
func (p *Pool) alone() (Server, bool) {
	return p.members[0].Server, len(p.members) == 1 && p.members[0].Config.Models == nil
}

// Close stops whatever goes on in the background.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.probes.Wait()
	for _, m := range p.members {
		m.Close()
	}
}

// Chat makes a call at the least loaded member that has the model. If that one
// fails in a way that another might not, it goes to the next, and to each once.
func (p *Pool) Chat(ctx context.Context, request Request, observe Observer) (Reply, error) {
	observe(api.StepQueued, Reply{})
	request.Effort = cmp.Or(request.Effort, p.members[0].Effort)
	w := &waiter{model: request.Model, run: request.Run}
	if _, alone := p.alone(); !alone {
		p.refreshUnless(ctx, func() bool { return len(p.candidates(w)) > 0 })
	}
	for last := error(nil); ; {
		m, err := p.take(ctx, w)
		if err != nil {
			return Reply{}, err
		} else if m == nil {
			return Reply{}, cmp.Or(last, error(p.lacking(request.Model)))
		}
		reply, so, err := p.chatAt(ctx, m, request, observe)
		blamed := ctx.Err() == nil && Movable(err, request)
		if p.giveBack(w, m, so, err, blamed); !blamed {
			return m.stamp(reply, request.Model), err
		}
		if _, mayPass := errors.AsType[throttled](last); !mayPass { // which the run would wait out
			last = err
		}
		if len(p.members) > len(w.tried) {
			observe(api.StepQueued, Reply{Note: m.Name + " failed, so it goes elsewhere"})
		}
	}
}

// chatAt also returns the reply as far as it came. Until that begins, the call is given up if its member is found to be gone.
func (p *Pool) chatAt(ctx context.Context, m *member, request Request, observe Observer) (reply, so Reply, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.mu.Lock()
	present := m.present
	p.mu.Unlock()
	begun := context.AfterFunc(present, func() { cancel(context.Cause(present)) })
	defer begun()
	reply, err = m.Chat(ctx, request, func(phase api.StepStatus, reply Reply) {
		if so = m.stamp(reply, request.Model); phase == api.StepStreaming {
			begun()
		}
		observe(phase, so)
	})
	return reply, so, err
}

// stamp says where a reply is from, and what it cost, unless the server itself has said that.
func (m *member) stamp(reply Reply, model string) Reply {
	reply.Where = cmp.Or(reply.Where, m.Name)
	if reply.Priced && m.isEndpoint() {
		return reply
	}
	if price, isPriced := m.priceOf(model); isPriced {
		reply.Priced = true
		reply.Cost = (price.Input*float64(reply.PromptTokens) + price.Output*float64(reply.CompletionTokens)) / 1e6
	}
	return reply
}

func (m *member) priceOf(model string) (Price, bool) {
	for _, name := range []string{model, model + ":latest", strings.TrimSuffix(model, ":latest"), anyModel} {
		if price, isPriced := m.Prices[name]; isPriced {
			return price, true
		}
	}
	isFree := m.Prices == nil && m.APIKey == "" // no server bills a caller that it cannot tell
	return Price{}, isFree && m.isEndpoint()
}

// isEndpoint is false of Temporal, whose workers have the prices.
func (m *member) isEndpoint() bool {
	_, isEndpoint := m.Server.(*Endpoint)
	return isEndpoint
}

// RequirePrice returns an error unless every endpoint that may get a call of the model has a price for it.
func (p *Pool) RequirePrice(ctx context.Context, model string) error {
	if p.requirePrice(model) == nil {
		return nil
	}
	_, _ = p.Models(ctx) // its list may show that a server reports the cost itself
	return p.requirePrice(model)
}

// knowsCost is true of workers, and of a server that reports each call's cost.
func (m *member) knowsCost() bool {
	e, isEndpoint := m.Server.(*Endpoint)
	return !isEndpoint || e.reportsCost()
}

func (p *Pool) requirePrice(model string) error {
	if !slices.ContainsFunc(p.members, func(m *member) bool { return m.Prices != nil || m.knowsCost() }) {
		return NoPrice("", model)
	}
	for _, m := range p.members {
		_, isPriced := m.priceOf(model)
		mayGetIt := m.Config.Models == nil || slices.ContainsFunc(m.Config.Models, func(name string) bool {
			return strings.TrimSuffix(name, ":latest") == strings.TrimSuffix(model, ":latest")
		})
		if !m.knowsCost() && mayGetIt && !isPriced {
			return NoPrice(m.Name, model)
		}
	}
	return nil
}

// NoPrice is the error for a call that a budget of cost could not count.
func NoPrice(server, model string) error {
	return op.Errorf(api.CodeInvalidBudgets, "the budget max_cost cannot be kept, since %s has no price for %s; "+
		"give its endpoint prices in config.toml, or use max_tokens", cmp.Or(server, "the model server"), model)
}

// Movable tells the fault of a server from that of a request, or of the node's own time limit.
func Movable(err error, request Request) bool {
	failure, coded := errors.AsType[*op.Error](err)
	if !coded {
		return false
	}
	switch failure.Code {
	case api.CodeUnreachable, api.CodeStreamBroken, api.CodeRateLimited, api.CodeNoModel:
		return true
	case api.CodeTimeout:
		return request.Timeout == 0
	}
	_, refused := errors.AsType[misconfigured](err)
	return refused || failure.Code == api.CodeProvider && failure.Transient
}

// Embed goes only where the model may be expected: notes must not reach a hosted provider by chance.
func (p *Pool) Embed(ctx context.Context, model string, texts []string) (vectors [][]float32, err error) {
	err = op.Errorf(api.CodeNoModel, "no endpoint has the embedding model %q; add it to the models of one in config.toml", model)
	for _, m := range p.members {
		e, isEndpoint := m.Server.(*Endpoint)
		if !isEndpoint || len(p.members) > 1 && !slices.Contains(m.Config.Models, model) && (m.Config.Models != nil || e.Status().Provider != Ollama) {
			continue
		}
		if vectors, err = e.Embed(ctx, model, texts); !Movable(err, Request{}) {
			break
		}
	}
	return vectors, err
}

// Pull starts to download a model, where there is no doubt as to where.
func (p *Pool) Pull(ctx context.Context, name string) error {
	if e, isEndpoint := p.members[0].Server.(*Endpoint); isEndpoint && len(p.members) == 1 {
		return e.Pull(ctx, name)
	}
	return op.Errorf(op.CodeInvalidParams, "calls go to several machines; run `ollama pull %s` on those that should have it", name)
}

// tally is what the calls to one place have come to since Mimir started.
type tally struct{ api.Traffic }

func (t *tally) count(reply Reply, failed bool) {
	const weight = 0.3 // of the latest call in the speed
	if t.Calls, t.Cost, t.LastAt = t.Calls+1, t.Cost+reply.Cost, time.Now(); failed {
		t.Failures++
	}
	if t.Tokens += reply.PromptTokens + reply.CompletionTokens; reply.TokensPerSecond > 0 {
		before := cmp.Or(t.TokensPerSecond, reply.TokensPerSecond)
		t.TokensPerSecond = before + (reply.TokensPerSecond-before)*weight
	}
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
		s := &servers[i]
		s.Name, s.Load, s.Concurrency, s.Traffic, s.Models = m.Name, m.load, m.Concurrency, m.tally.Traffic, m.models()
		if _, alone := p.alone(); !alone {
			s.Problem, s.Checked = m.problem, !m.probedAt.IsZero()
		}
		for _, name := range slices.Sorted(maps.Keys(m.workers)) {
			s.Workers = append(s.Workers, api.Worker{Name: name, Traffic: m.workers[name].Traffic})
		}
	}
	return servers
}
