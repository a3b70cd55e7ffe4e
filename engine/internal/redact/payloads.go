package redact

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/internal/script"
	"mimir/engine/jsonval"
	"mimir/store"
)

// payloadKind is how the payloads of one kind of holder are rewritten.
type payloadKind struct {
	layout *jsonval.Layout
	// isPlainText says that the payload is not JSON.
	isPlainText bool
	// isRecorded says that Mimir assembled the payload, so it may hold texts that Mimir shortened.
	isRecorded bool
}

// payloadKinds covers every kind of holder except a spec, which has its own layout. A payload with no holder is
// treated as all data.
var payloadKinds = map[store.HolderKind]payloadKind{
	store.HeldByInput:          {layout: run.RequestLayout},
	store.HeldByStep:           {layout: run.EntryLayout, isRecorded: true},
	store.HeldByRequest:        {layout: approval.RequestLayout, isRecorded: true},
	store.HeldByAnswer:         {layout: approval.AnswerLayout},
	store.HeldByWitness:        {layout: receipt.SourceLayout},
	store.HeldBySource:         {isPlainText: true},
	store.HeldByTemplate:       {isPlainText: true},
	store.HeldByScript:         {layout: script.RequestLayout},
	store.HeldByTrace:          {layout: script.TraceLayout, isRecorded: true},
	store.HeldByScriptTemplate: {layout: script.RequestLayout},
}

// heldPayload is a payload with its holder: the run, approval, spec or script that it is part of.
type heldPayload struct {
	store.Payload
	holder store.Holder
}

// location names the payload for a report.
func (h heldPayload) location() (kind, where string) {
	kind = cmp.Or(string(h.holder.Kind), "stored text")
	switch {
	case h.holder.Part != "":
		return kind, h.holder.ID + " › " + h.holder.Part
	case h.holder.Kind == store.HeldBySpec, h.holder.Kind == store.HeldByWitness:
		return kind, "" // the id is a digest of the text
	default:
		return kind, h.holder.ID
	}
}

// payloadsWhere returns the wanted payloads whose ids are above after, and the id of the last payload that it read.
func payloadsWhere(
	ctx context.Context, view store.View, after int64, wanted func(body string) bool,
) ([]heldPayload, int64, error) {
	var (
		found []heldPayload
		ids   []int64
	)
	last := after
	for p, err := range view.PayloadsAfter(ctx, after) {
		if err != nil {
			return nil, 0, err
		}
		last = p.ID
		if wanted(p.Body) {
			found = append(found, heldPayload{Payload: p})
			ids = append(ids, p.ID)
		}
	}
	if ids == nil {
		return nil, last, nil
	}
	holders, err := view.Holders(ctx, ids)
	for _, holder := range holders {
		at, _ := slices.BinarySearch(ids, holder.Payload)
		found[at].holder = holder
	}
	return found, last, err
}

// mayAffect is false only for a payload that is sure to stay as it is, and that names none of the removed records.
func (s *survey) mayAffect(body string) bool {
	for old := range s.renamed {
		if strings.Contains(body, old) {
			return true
		}
	}
	return s.texts.mayBeIn(body) || s.titles.mayBeIn(body) || s.phrases.mayBeIn(body) || s.cites(body)
}

// cites reports whether a payload names a removed record. That matters only if there are phrases to erase.
func (set *targetSet) cites(body string) bool {
	return set.phrases.count > 0 && set.citation.MatchString(body)
}

// surveyPayloads surveys the payloads that are newer than its last call. Called again inside the write, it finds
// the runs that have meanwhile cited a spec or a witness whose id is about to change.
func (s *survey) surveyPayloads(ctx context.Context, view store.View) error {
	payloads, last, err := payloadsWhere(ctx, view, s.lastPayload, s.mayAffect)
	if err != nil {
		return err
	}
	if s.surveyDigested(payloads) {
		// Search again, for the payloads that mention the ids which change.
		payloads, last, err = payloadsWhere(ctx, view, s.lastPayload, s.mayAffect)
		if err != nil {
			return err
		}
	}
	s.lastPayload = last

	for _, p := range payloads {
		s.ellipses.note(p)
		if s.cites(p.Body) {
			s.citing[p.holder.ID] = true
			s.citing[cmp.Or(p.holder.Run, p.holder.ID)] = true
		}
	}

	subjects := maps.Clone(s.renamed)
	for _, p := range payloads {
		if p.holder.Kind == store.HeldByWitness || p.holder.Kind == store.HeldBySpec {
			continue
		}
		isChanged := s.surveyText(p)
		if isChanged && subjects[p.holder.ID] == "" {
			s.runs = append(s.runs, p.holder.ID)
			subjects[p.holder.ID] = p.holder.ID
		}
	}
	if len(subjects) > 0 {
		s.addChange(func(tx *store.Tx) error { return tx.ForgetRequests(subjects) })
	}
	return nil
}

// surveyDigested surveys the payloads whose ids are digests of their text, and reports whether any id changes.
// Witnesses go first, since a spec may cite one.
func (s *survey) surveyDigested(payloads []heldPayload) bool {
	known := len(s.renamed)
	for _, p := range payloads {
		if p.holder.Kind == store.HeldByWitness {
			s.surveyWitness(p)
		}
	}
	for _, p := range payloads {
		if p.holder.Kind == store.HeldBySpec {
			s.surveySpec(p)
		}
	}
	return len(s.renamed) > known
}

// eraserFor returns an eraser for everything that counts as a copy in a payload of this holder.
func (s *survey) eraserFor(holder store.Holder) *eraser {
	sought := []*textSet{s.texts}
	isRecorded := payloadKinds[holder.Kind].isRecorded
	if isRecorded || s.citing[holder.ID] {
		sought = append(sought, s.titles)
	}
	if s.citing[holder.ID] {
		sought = append(sought, s.phrases)
	}
	e := &eraser{renamed: s.renamed}
	for _, set := range sought {
		e.finders = append(e.finders, set.whole.Find)
		if isRecorded {
			e.finders = append(e.finders, s.ellipses.onlyAtCuts(set.pieces.Find))
		}
	}
	return e
}

// surveyText plans the rewriting of a payload under its present id, and reports whether the payload changes.
func (s *survey) surveyText(p heldPayload) bool {
	e := s.eraserFor(p.holder)
	var erased string
	if kind := payloadKinds[p.holder.Kind]; kind.isPlainText {
		erased = e.rewrite(p.Body)
	} else {
		erased = kind.layout.Rewrite(p.Body, e.rewrite)
	}

	kind, where := p.location()
	if len(s.texts.whole.Find(erased)) > 0 {
		s.addStuck("Mimir's own structure in %s %s; prune it", kind, p.holder.ID)
	}
	if erased == p.Body {
		return false
	}
	if p.holder.Kind == store.HeldByRequest {
		erased = withoutStateDigest(erased)
	}
	s.addCopy(kind, where, e.excerpt)
	redacted := store.Payload{ID: p.ID, Text: s.notary.Redact(p.Text, erased)}
	s.addChange(func(tx *store.Tx) error { return tx.ReplacePayload(redacted) })
	return true
}

// withoutStateDigest drops the digest of a checkpoint's state, from which the redacted text could be guessed.
func withoutStateDigest(body string) string {
	var request store.Request
	if json.Unmarshal([]byte(body), &request) != nil || request.CheckpointDigest == "" {
		return body
	}
	request.CheckpointDigest = ""
	return string(jsonval.Encode(request))
}

// surveyWitness plans to replace a witness with a redacted witness, which has a new id.
func (s *survey) surveyWitness(p heldPayload) {
	e := s.eraserFor(p.holder)
	old := store.Witness{ID: p.holder.ID, JSON: p.Body}
	reissued := s.notary.Reissue(old, receipt.SourceLayout.Rewrite(p.Body, e.rewrite))
	if reissued.ID == old.ID { // the witness has no copy, or it was altered and must go on failing its check
		s.surveyText(p)
		return
	}
	s.addCopy(string(store.HeldByWitness), shortID(reissued.ID), e.excerpt)
	s.renamed[old.ID] = reissued.ID
	s.addChange(func(tx *store.Tx) error {
		if err := tx.DeleteWitness(old.ID); err != nil {
			return err
		}
		return tx.PutWitness(reissued)
	})
}

// shortID keeps enough of a digest to tell it from others.
func shortID(id string) string { return "…" + id[max(0, len(id)-8):] }

// surveySpec plans to replace a spec with a redacted spec, which has a new version.
func (s *survey) surveySpec(p heldPayload) {
	const fix = "; delete that graph and prune its runs"
	version := p.holder.ID
	before, err := graph.Load([]byte(p.Body))
	if err != nil || before.Version != version { // the spec was altered, and must go on failing its check
		s.surveyText(p)
		return
	}
	e := s.eraserFor(p.holder)
	plan, err := graph.Load([]byte(before.Layout().Rewrite(p.Body, e.rewrite)))
	if err != nil {
		s.addStuck("the graph %s, which would not be valid without it"+fix, before.Name)
		return
	}
	if plan.Version != version {
		s.addCopy("graph", plan.Name+" "+shortID(plan.Version), e.excerpt)
		s.renamed[version] = plan.Version
		s.addChange(func(tx *store.Tx) error {
			return tx.ReplaceSpec(version, store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON})
		})
	}
	if len(s.texts.whole.Find(plan.JSON)) > 0 {
		s.addStuck("a name or a setting in the graph %s, which the logs of its runs depend on"+fix, plan.Name)
	}
}
