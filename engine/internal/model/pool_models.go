package model

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
)

// models returns the models that the member's configuration names, or else the models that it has listed.
func (m *member) models() []api.Model {
	if m.Config.Models == nil {
		return m.listed
	}
	configured := make([]api.Model, len(m.Config.Models))
	for i, name := range m.Config.Models {
		configured[i].Name = name
	}
	return configured
}

// hasModel is false while the member's models are not known, so that no prompt goes to the wrong server.
func (m *member) hasModel(model string) bool {
	if m.hasListed && m.Config.Models == nil && mayServeUnlisted(m.Status().Provider, m.listed, model) {
		return true
	}
	return HasModel(m.models(), model) || HasModel(m.models(), strings.TrimSuffix(model, ":latest"))
}

// countMembersLocked counts the members that have a model.
func (p *Pool) countMembersLocked(model string) (count int) {
	for _, m := range p.members {
		if m.hasModel(model) {
			count++
		}
	}
	return count
}

// allModelsLocked lists every chat model once. The models that the most members have come first.
func (p *Pool) allModelsLocked() (all []api.Model) {
	for _, m := range p.members {
		for _, model := range m.models() {
			if !HasModel(all, model.Name) && !notChat.MatchString(model.Name) {
				all = append(all, model)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b api.Model) int {
		return p.countMembersLocked(b.Name) - p.countMembersLocked(a.Name)
	})
	return all
}

// pickDefaultLocked picks a default model if the user has chosen none. It picks nothing while a member's first probe
// is under way, and keeps its pick for as long as any member has that model.
func (p *Pool) pickDefaultLocked() (changed bool) {
	isInFirstProbe := func(m *member) bool { return m.isProbing && m.isUnchecked() }
	if p.isDefaultChosen || slices.ContainsFunc(p.members, isInFirstProbe) {
		return false
	}
	if p.defaultModel != "" && p.countMembersLocked(p.defaultModel) > 0 {
		return false
	}
	before := p.defaultModel
	p.defaultModel = p.guessDefaultLocked()
	return p.defaultModel != before
}

// guessDefaultLocked returns a model that costs nothing, that the user has named, or that is its server's only model.
func (p *Pool) guessDefaultLocked() string {
	for _, model := range p.allModelsLocked() {
		for _, m := range p.members {
			mayGuess := m.Config.Models != nil || m.Status().Provider == Ollama || len(m.listed) == 1
			if mayGuess && HasModel(m.models(), model.Name) {
				return model.Name
			}
		}
	}
	return ""
}

// Models asks every member for its chat models.
func (p *Pool) Models(ctx context.Context) ([]api.Model, error) {
	if server, isSole := p.soleServer(); isSole {
		models, err := server.Models(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.members[0].listed = models
		return models, err
	}

	p.probeUntil(ctx, func() bool { return false })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pickDefaultLocked()
	models := p.allModelsLocked()
	if len(models) == 0 {
		return nil, p.errNoMemberLocked("")
	}
	return models, nil
}

// DefaultModel returns the model for a node that names none.
func (p *Pool) DefaultModel(ctx context.Context) (string, error) {
	if server, isSole := p.soleServer(); isSole {
		return server.DefaultModel(ctx)
	}

	p.probeUntil(ctx, func() bool {
		p.pickDefaultLocked()
		return p.defaultModel != ""
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.defaultModel == "" {
		return "", p.errNoMemberLocked("")
	}
	return p.defaultModel, nil
}

// Choose makes a model the default.
func (p *Pool) Choose(name string) {
	p.mu.Lock()
	p.defaultModel = name
	p.isDefaultChosen = true
	p.mu.Unlock()
	p.members[0].Choose(name)
	p.onChange()
}

// Resolve returns name, or the default model if name is empty. It also returns an error if no member has that model.
func (p *Pool) Resolve(ctx context.Context, name string) (string, error) {
	if server, isSole := p.soleServer(); isSole {
		return server.Resolve(ctx, name)
	}
	if name == "" {
		defaultModel, err := p.DefaultModel(ctx)
		if err != nil {
			return "", err
		}
		name = defaultModel
	}

	p.probeUntil(ctx, func() bool { return p.countMembersLocked(name) > 0 })
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.countMembersLocked(name) == 0 {
		return name, p.errNoMemberLocked(name)
	}
	return name, nil
}

func (p *Pool) errNoMember(model string) *op.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.errNoMemberLocked(model)
}

// errNoMemberLocked explains why no member can serve a model. With an empty name, it explains why there is no default.
func (p *Pool) errNoMemberLocked(model string) *op.Error {
	var problems []string
	for _, m := range p.members {
		if m.problem != nil {
			problems = append(problems, m.Name+": "+m.problem.Message)
		}
	}
	if len(problems) == len(p.members) {
		return op.Transientf(api.CodeUnreachable, "no endpoint answers (%s)", strings.Join(problems, "; "))
	}
	if all := p.allModelsLocked(); model == "" && len(all) > 0 {
		return errNoDefault("the pool of endpoints", all)
	}

	subject := "no endpoint"
	if len(problems) > 0 {
		subject = "no reachable endpoint"
	}
	wanted := "a chat model"
	if model != "" {
		wanted = "the model " + model
	}
	return op.Errorf(api.CodeNoModel,
		"%s has %s; `mimir-tui status` lists the endpoints, and config.toml names their models", subject, wanted)
}
