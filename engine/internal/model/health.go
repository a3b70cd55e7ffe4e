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

// probeIntervals is how often a member is probed, which means asked for its models.
type probeIntervals struct{ healthy, unhealthy time.Duration }

var defaultProbeIntervals = probeIntervals{healthy: 15 * time.Second, unhealthy: 2 * time.Second}

// maxCooldown bounds what a Retry-After can ask for.
const maxCooldown = 5 * time.Minute

// Watch probes the members of a pool until ctx is done. A pool with a sole server needs no probes.
func (p *Pool) Watch(ctx context.Context) {
	if _, isSole := p.soleServer(); isSole {
		return
	}
	for ctx.Err() == nil {
		p.probeDueMembers()
		select {
		case <-time.After(p.probeIntervals.unhealthy / 2):
		case <-ctx.Done():
		}
	}
}

func (p *Pool) probeDueMembers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		interval := p.probeIntervals.healthy
		if m.problem != nil {
			interval = p.probeIntervals.unhealthy
		}
		if time.Since(m.probedAt) >= interval {
			p.startProbeLocked(m)
		}
	}
}

// startProbeLocked probes a member in the background, unless a probe is under way or the pool is closed.
func (p *Pool) startProbeLocked(m *member) {
	if m.isProbing || p.background.Err() != nil {
		return
	}
	m.isProbing = true
	began := time.Now()
	p.probes.Go(func() { p.probeMember(m, began) })
}

func (p *Pool) probeMember(m *member, began time.Time) {
	listed, err := m.Server.Models(p.background)

	p.mu.Lock()
	wasHealthy := m.problem == nil
	m.isProbing = false
	m.probedAt = time.Now()
	if err != nil {
		m.problem = op.AsError(err, api.CodeProvider)
		if m.problem.Code == api.CodeUnreachable && len(p.members) > 1 {
			m.cancelUnansweredCalls()
		}
	} else {
		m.listed = listed
		m.hasListed = true
		if began.After(m.cooldownUntil) {
			m.problem = nil
		}
	}
	isHealthy := m.problem == nil
	defaultChanged := p.pickDefaultLocked()
	p.dispatchLocked()
	p.mu.Unlock()

	p.probeEnded.Notify()
	if wasHealthy || isHealthy || defaultChanged { // a member that stays unhealthy is no news
		p.onChange()
	}
}

// cancelUnansweredCalls ends the member's calls that have had no chunk yet, so that they go to another member.
func (m *member) cancelUnansweredCalls() {
	m.markUnreachable(m.problem)
	m.reachable, m.markUnreachable = context.WithCancelCause(context.Background())
}

// probeUntil probes every member, and waits until isEnough is true or every probe has ended.
// It probes nothing if isEnough is true already. isEnough is called with the lock held.
func (p *Pool) probeUntil(ctx context.Context, isEnough func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isEnough() {
		return
	}
	for _, m := range p.members {
		p.startProbeLocked(m)
	}
	isProbing := func(m *member) bool { return m.isProbing }
	for ctx.Err() == nil && !isEnough() && slices.ContainsFunc(p.members, isProbing) {
		revision := p.probeEnded.Revision()
		p.mu.Unlock()
		p.probeEnded.Wait(ctx, revision)
		p.mu.Lock()
	}
}

// isUnchecked reports that a member has neither listed its models nor failed yet.
func (m *member) isUnchecked() bool { return !m.hasListed && m.problem == nil }

// Status describes the pool as if it were one endpoint.
func (p *Pool) Status() api.Endpoint {
	if server, isSole := p.soleServer(); isSole {
		return server.Status()
	}
	var urls []string
	for _, m := range p.members {
		urls = append(urls, m.Status().URL)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	status := api.Endpoint{
		URL:     strings.Join(urls, api.ServerSeparator),
		Model:   p.defaultModel,
		Checked: !slices.ContainsFunc(p.members, (*member).isUnchecked),
	}
	model := cmp.Or(p.defaultModel, " ") // with no default, a name that no server lists
	servesDefault := func(m *member) bool { return m.problem == nil && m.hasModel(model) }
	if status.Checked && !slices.ContainsFunc(p.members, servesDefault) {
		status.Problem = p.errNoMemberLocked(p.defaultModel)
	}
	return status
}
