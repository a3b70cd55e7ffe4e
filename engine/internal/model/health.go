package model

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// pace is how often a member is asked for its models.
type pace struct{ up, down time.Duration }

var usualPace = pace{up: 15 * time.Second, down: 2 * time.Second}

// longestRest bounds what a Retry-After can ask for.
const longestRest = 5 * time.Minute

func (m *member) models() []api.Model {
	if m.Config.Models == nil {
		return m.listed
	}
	named := make([]api.Model, len(m.Config.Models))
	for i, name := range m.Config.Models {
		named[i].Name = name
	}
	return named
}

// has is false of a member whose models are not known, so that no prompt goes where it has no business.
func (m *member) has(model string) bool {
	mayServe := m.known && m.Config.Models == nil && mayServeUnlisted(m.Status().Provider, m.listed, model)
	return mayServe || Lists(m.models(), model) || Lists(m.models(), strings.TrimSuffix(model, ":latest"))
}

// Watch keeps what is known of several members up to date, until ctx is done.
func (p *Pool) Watch(ctx context.Context) {
	if _, alone := p.alone(); alone {
		return
	}
	for ctx.Err() == nil {
		p.mu.Lock()
		for _, m := range p.members {
			if m.problem == nil && time.Since(m.probedAt) >= p.pace.up || m.problem != nil && time.Since(m.probedAt) >= p.pace.down {
				p.probe(m)
			}
		}
		p.mu.Unlock()
		select {
		case <-time.After(p.pace.down / 2):
		case <-ctx.Done():
		}
	}
}

// probe asks a member for its models in the background. The caller holds the lock.
func (p *Pool) probe(m *member) {
	if m.probing || p.background.Err() != nil {
		return
	}
	m.probing = true
	began := time.Now()
	p.probes.Go(func() {
		listed, err := m.Server.Models(p.background)
		p.mu.Lock()
		before := m.problem
		switch m.probing, m.probedAt = false, time.Now(); {
		case err != nil:
			if m.problem = op.AsError(err, api.CodeProvider); m.problem.Code == api.CodeUnreachable && len(p.members) > 1 {
				m.gone(m.problem)
				m.present, m.gone = context.WithCancelCause(context.Background())
			}
		case began.After(m.restUntil):
			m.problem = nil
			fallthrough
		default:
			m.listed, m.known = listed, true
		}
		changed := p.pickDefault() || (before == nil) != (m.problem == nil)
		p.dispatch()
		p.mu.Unlock()
		if p.probed.Notify(); changed || before == nil {
			p.onChange()
		}
	})
}

// refreshUnless asks every member, and waits for their answers only until enough, which is called under the lock.
func (p *Pool) refreshUnless(ctx context.Context, enough func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if enough() {
		return
	}
	for _, m := range p.members {
		p.probe(m)
	}
	for ctx.Err() == nil && !enough() && slices.ContainsFunc(p.members, func(m *member) bool { return m.probing }) {
		seen := p.probed.Revision()
		p.mu.Unlock()
		p.probed.Wait(ctx, seen)
		p.mu.Lock()
	}
}

// holders counts the members that have a model.
func (p *Pool) holders(model string) (count int) {
	for _, m := range p.members {
		if m.has(model) {
			count++
		}
	}
	return count
}

// union lists every model once, those that the most members have first.
func (p *Pool) union() (all []api.Model) {
	for _, m := range p.members {
		for _, model := range m.models() {
			if !Lists(all, model.Name) && !notChat.MatchString(model.Name) {
				all = append(all, model)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b api.Model) int { return p.holders(b.Name) - p.holders(a.Name) })
	return all
}

// pickDefault waits until all have been asked, and keeps its choice for as long as any member has it.
func (p *Pool) pickDefault() (changed bool) {
	unasked := slices.ContainsFunc(p.members, func(m *member) bool { return m.probing && !m.known && m.problem == nil })
	if p.named || unasked || p.model != "" && p.holders(p.model) > 0 {
		return false
	}
	before := p.model
	p.model = p.guessDefault()
	return p.model != before
}

// guessDefault takes a model that costs nothing, that the user has named, or that is its server's only one.
func (p *Pool) guessDefault() string {
	for _, model := range p.union() {
		for _, m := range p.members {
			mayGuess := m.Config.Models != nil || m.Status().Provider == Ollama || len(m.listed) == 1
			if mayGuess && Lists(m.models(), model.Name) {
				return model.Name
			}
		}
	}
	return ""
}

// Models asks every member for its chat models.
func (p *Pool) Models(ctx context.Context) ([]api.Model, error) {
	if server, alone := p.alone(); alone {
		models, err := server.Models(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.members[0].listed = models
		return models, err
	}
	p.refreshUnless(ctx, func() bool { return false })
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pickDefault(); len(p.union()) == 0 {
		return nil, p.lackingLocked("")
	}
	return p.union(), nil
}

// DefaultModel returns the model for a node that names none.
func (p *Pool) DefaultModel(ctx context.Context) (string, error) {
	if server, alone := p.alone(); alone {
		return server.DefaultModel(ctx)
	}
	p.refreshUnless(ctx, func() bool { p.pickDefault(); return p.model != "" })
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.model == "" {
		return "", p.lackingLocked("")
	}
	return p.model, nil
}

// Choose makes a model the default.
func (p *Pool) Choose(name string) {
	p.mu.Lock()
	p.model, p.named = name, true
	p.mu.Unlock()
	p.members[0].Choose(name)
	p.onChange()
}

// Resolve returns a model's name, or with none the default's, and an error unless some member has that model.
func (p *Pool) Resolve(ctx context.Context, name string) (_ string, err error) {
	if server, alone := p.alone(); alone {
		return server.Resolve(ctx, name)
	}
	if name == "" {
		if name, err = p.DefaultModel(ctx); err != nil {
			return "", err
		}
	}
	p.refreshUnless(ctx, func() bool { return p.holders(name) > 0 })
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders(name) == 0 {
		return name, p.lackingLocked(name)
	}
	return name, nil
}

func (p *Pool) lacking(model string) *op.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lackingLocked(model)
}

// lackingLocked words why no member can take a model, or with no name, any.
func (p *Pool) lackingLocked(model string) *op.Error {
	var down []string
	for _, m := range p.members {
		if m.problem != nil {
			down = append(down, m.Name+": "+m.problem.Message)
		}
	}
	if len(down) == len(p.members) {
		return op.Transientf(api.CodeUnreachable, "no endpoint answers (%s)", strings.Join(down, "; "))
	}
	if all := p.union(); model == "" && len(all) > 0 {
		return errNoDefault("the pool of endpoints", all)
	}
	unasked := ""
	if down != nil {
		unasked = " of those that answer"
	}
	wanted := "a chat model"
	if model != "" {
		wanted = "the model " + model
	}
	return op.Errorf(api.CodeNoModel, "no endpoint%s has %s; `mimir-tui status` lists them, and config.toml names their models", unasked, wanted)
}

// Status describes the pool as if it were one endpoint.
func (p *Pool) Status() api.Endpoint {
	if server, alone := p.alone(); alone {
		return server.Status()
	}
	var urls []string
	for _, m := range p.members {
		urls = append(urls, m.Status().URL)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	status := api.Endpoint{URL: strings.Join(urls, api.AndServer), Model: p.model}
	status.Checked = !slices.ContainsFunc(p.members, func(m *member) bool { return !m.known && m.problem == nil })
	if status.Checked && !slices.ContainsFunc(p.members, func(m *member) bool { return m.problem == nil && m.has(cmp.Or(p.model, " ")) }) {
		status.Problem = p.lackingLocked(p.model)
	}
	return status
}
