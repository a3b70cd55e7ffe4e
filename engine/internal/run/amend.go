package run

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// Amendment is what the operator changed about a step in a fork.
type Amendment struct {
	Prompt, Model string // empty where the spec's own is used

	exists   bool
	versions []*version
	source   *text // of the last edit
}

func (s *step) amend(e entry) {
	a := &s.amendment
	a.Prompt = cmp.Or(s.flow.state.cache.load(e.text).Prompt, a.Prompt)
	a.Model = cmp.Or(e.Model, a.Model)
	a.exists = true
	a.source = e.text
	a.versions = append(a.versions, s.flow.state.commit(s, e.text)...)
}

// Amendment returns what a fork changed about the step.
func (s *Step) Amendment() Amendment {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.step.amended()
}

// amended is the step's amendment, over that of the map whose item it is.
func (s *step) amended() Amendment {
	a := s.amendment
	if s.flow.inline {
		outer := s.flow.parent.amendment
		a.Prompt = cmp.Or(a.Prompt, outer.Prompt)
		a.Model = cmp.Or(a.Model, outer.Model)
	}
	return a
}

// logAmendment logs the operator's changes to a step that has not started.
func (r *run) logAmendment(s *step, in api.Fork) error {
	if s == nil || !s.isOpen() {
		return op.Errorf(api.CodeStepNotFound,
			"a fork cannot start at step %q; fork from the step before it", in.Step)
	}
	if err := r.manager.Filter.CheckName("the name of the model", in.Model); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	model := strings.TrimSpace(in.Model)
	editsCall := model != "" || in.Prompt != ""
	if _, _, callsModel := s.modelCall(); editsCall && !callsModel {
		return op.Errorf(op.CodeInvalidParams,
			"step %q is a %s and calls no model, so only its values can be edited", s.path, s.vertex.Type)
	}
	if len(in.Prompt) > jsonval.MaxBytes {
		return op.Errorf(op.CodeTooLarge, "the prompt is over the limit of 4 MiB")
	}

	payload := &text{Prompt: r.manager.Filter.FilterAuthored(in.Prompt)}
	for _, edit := range in.Values {
		edit.Text = r.manager.Filter.FilterAuthored(edit.Text)
		writes, err := s.parseEdit(edit)
		if err != nil {
			return err
		}
		payload.Writes = append(payload.Writes, writes...)
	}
	if err := s.flow.state.check(s, payload.Writes); err != nil {
		return err
	}

	if editsCall || len(in.Values) > 0 {
		r.log(entry{kind: entryAmend, step: s.path, facts: facts{Usage: api.Usage{Model: model}}, text: payload})
	}
	return nil
}

// parseEdit turns the operator's edit of one value into writes.
func (s *step) parseEdit(edit api.Edit) ([]write, error) {
	key, inside, before, present := jsonval.Locate(edit.Key, s.get)
	if !present && !s.flow.plan.Mentions(key) {
		known, _ := s.flow.state.snapshot(upTo(s))
		keys := slices.Sorted(maps.Keys(known))
		hint := cmp.Or(textual.Suggest(edit.Key, keys), "; it has "+strings.Join(keys[:min(len(keys), 20)], ", "))
		return nil, op.Errorf(op.CodeInvalidParams,
			"the state at %q has no key %q, and no node uses one%s", s.path, edit.Key, hint)
	}
	value, err := api.ParseEdit(before, edit.Text)
	if err != nil {
		return nil, op.Errorf(op.AsError(err, "").Code, "%s: %v", edit.Key, err)
	}
	whole, _ := s.get(key)
	whole = jsonval.Replace(whole, inside, value)
	return s.correctionWrites(key, whole), s.checkEdit(key, whole)
}

// modelCall returns what the step sends to which model, itself or for each item.
func (s *step) modelCall() (prompt, model string, callsModel bool) {
	v := s.vertex
	if config, isMap := v.Config.(*graph.Map); isMap && config.Body != nil {
		v = config.Body.Start
	}
	switch config := v.Config.(type) {
	case *graph.LLM:
		return config.Prompt, config.Model, true
	case *graph.Agent:
		return config.Prompt, config.Model, true
	case *graph.Planner:
		return config.Prompt, config.Model, true
	case *graph.Task:
		return config.Prompt, config.Model, !config.Transformer
	}
	return "", "", false
}

// editable returns what the operator can change about the step in a fork.
func (s *step) editable() *api.Editable {
	key := s.flow.plan.SubjectOf(s.vertex)
	_, _, value, _ := jsonval.Locate(key, s.valueAtStart)
	editable := &api.Editable{Key: key, Value: jsonval.Encode(value)}
	if prompt, model, callsModel := s.modelCall(); callsModel {
		amendment := s.amended()
		editable.CallsModel = true
		editable.Prompt = cmp.Or(amendment.Prompt, prompt)
		editable.Model = cmp.Or(s.usage.Model, amendment.Model, model)
	}
	return editable
}

// valueAtStart returns a key's value after the writes of the step's ancestors and the step's amendment, and before
// any write that the step then made.
func (s *step) valueAtStart(key string) (value any, present bool) {
	v := s.flow.state.find(key, upTo(s))
	isCurrent := func(edit *version) bool { return edit.number == v.number && edit.write.Key == key }
	for v.writer == s && !slices.ContainsFunc(s.amendment.versions, isCurrent) {
		v = v.parents[0]
	}
	return s.flow.state.load(v).value, v.present
}
