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
	Prompt, Model string // empty where the spec's stands

	made     bool
	versions []*version
	source   *text // of the last edit
}

func (s *step) amend(e entry) {
	a := &s.amendment
	a.Prompt = cmp.Or(s.flow.state.cache.load(e.text).Prompt, a.Prompt)
	a.Model = cmp.Or(e.Model, a.Model)
	a.made = true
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
		a.Prompt, a.Model = cmp.Or(a.Prompt, outer.Prompt), cmp.Or(a.Model, outer.Model)
	}
	return a
}

// edit logs the operator's changes to a step that has not started.
func (r *run) edit(s *step, in api.Fork) error {
	if s == nil || !s.open() {
		return op.Errorf(api.CodeStepNotFound, "step %q cannot be reached again by itself; fork from the step before it", in.Step)
	}
	if err := r.manager.Filter.CheckName("the name of the model", in.Model); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	e := entry{kind: entryAmend, step: s.path, facts: facts{Usage: api.Usage{Model: strings.TrimSpace(in.Model)}}, text: &text{Prompt: r.manager.Filter.Typed(in.Prompt)}}
	switch _, _, callsModel := s.modelCall(); {
	case !callsModel && (e.Model != "" || in.Prompt != ""):
		return op.Errorf(op.CodeInvalidParams, "step %q is a %s and calls no model, so only its values can be edited", s.path, s.vertex.Type)
	case len(in.Prompt) > jsonval.MaxBytes:
		return op.Errorf(op.CodeTooLarge, "the prompt is over the limit of 4 MiB")
	}
	for _, edit := range in.Values {
		edit.Text = r.manager.Filter.Typed(edit.Text)
		w, err := s.parse(edit)
		if err != nil {
			return err
		}
		e.text.Writes = append(e.text.Writes, w...)
	}
	if err := s.flow.state.check(s, e.text.Writes); err != nil {
		return err
	}
	if e.Model != "" || in.Prompt != "" || len(in.Values) > 0 {
		r.log(e)
	}
	return nil
}

func (s *step) parse(edit api.Edit) ([]write, error) {
	key, inside, before, present := jsonval.Locate(edit.Key, s.get)
	if !present && !s.flow.plan.Mentions(key) {
		known, _ := s.flow.state.snapshot(upTo(s))
		keys := slices.Sorted(maps.Keys(known))
		return nil, op.Errorf(op.CodeInvalidParams, "the state at %q has no key %q, and no node uses one%s", s.path, edit.Key,
			cmp.Or(textual.Suggest(edit.Key, keys), "; it has "+strings.Join(keys[:min(len(keys), 20)], ", ")))
	}
	value, err := api.ParseEdit(before, edit.Text)
	if err != nil {
		return nil, op.Errorf(op.AsError(err, "").Code, "%s: %v", edit.Key, err)
	}
	whole, _ := s.get(key)
	whole = jsonval.Replace(whole, inside, value)
	return s.revision(key, whole), s.checkEdit(key, whole)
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

func (s *step) editable() *api.Editable {
	key := s.flow.plan.SubjectOf(s.vertex)
	// What it read is its ancestors' writes and its edits, and none of what it then wrote.
	_, _, value, _ := jsonval.Locate(key, func(key string) (any, bool) {
		v := s.flow.state.find(key, upTo(s))
		for v.by == s && !slices.ContainsFunc(s.amendment.versions, func(edit *version) bool { return edit.number == v.number && edit.write.Key == key }) {
			v = v.parents[0]
		}
		return s.flow.state.load(v).value, v.present
	})
	editable := &api.Editable{Key: key, Value: jsonval.Encode(value)}
	if prompt, model, callsModel := s.modelCall(); callsModel {
		a := s.amended()
		editable.CallsModel, editable.Prompt, editable.Model = true, cmp.Or(a.Prompt, prompt), cmp.Or(s.usage.Model, a.Model, model)
	}
	return editable
}
