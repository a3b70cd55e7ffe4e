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
	// isPlainText says that the payload is no JSON.
	isPlainText bool
	// isRecorded says that Mimir put the payload together, so that it may hold what Mimir cut short.
	isRecorded bool
}

// payloadKinds has each kind of holder but a spec, whose layout is its own. Any other payload is all data.
var payloadKinds = map[store.HolderKind]payloadKind{
	store.HeldByInput:    {layout: run.RequestLayout},
	store.HeldByStep:     {layout: run.EntryLayout, isRecorded: true},
	store.HeldByRequest:  {layout: approval.RequestLayout, isRecorded: true},
	store.HeldByAnswer:   {layout: approval.AnswerLayout},
	store.HeldByWitness:  {layout: receipt.SourceLayout},
	store.HeldByTemplate: {isPlainText: true},
	store.HeldByScript:   {layout: script.RequestLayout},
	store.HeldByTrace:    {layout: script.TraceLayout, isRecorded: true},
	store.HeldBySnippet:  {layout: script.RequestLayout},
}

// held is a payload with what it is part of.
type held struct {
	store.Payload
	holder store.Holder
}

func (h held) place() (kind, where string) {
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

// payloadsWhere returns the wanted payloads that come after an id, and the id of the last that it looked at.
func payloadsWhere(ctx context.Context, view store.View, after int64, wanted func(body string) bool) ([]held, int64, error) {
	var (
		found []held
		ids   []int64
	)
	last := after
	for p, err := range view.PayloadsAfter(ctx, after) {
		if err != nil {
			return nil, 0, err
		}
		last = p.ID
		if wanted(p.Body) {
			found = append(found, held{Payload: p})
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

// concerns is false only for a payload that is sure to stay as it is, and names none of the records.
func (s *survey) concerns(body string) bool {
	for old := range s.renamed {
		if strings.Contains(body, old) {
			return true
		}
	}
	return s.texts.mayBeIn(body) || s.titles.mayBeIn(body) || s.phrases.mayBeIn(body) || s.cites(body)
}

func (q *quarry) cites(body string) bool {
	return q.phrases.count > 0 && q.citation.MatchString(body)
}

// coverPayloads covers those that the survey has not seen yet. Called again inside the write, it finds the runs
// that have come to cite a spec or a witness whose id is about to change.
func (s *survey) coverPayloads(ctx context.Context, view store.View) error {
	payloads, last, err := payloadsWhere(ctx, view, s.lastPayload, s.concerns)
	if err != nil {
		return err
	}
	if s.coverDigested(payloads) {
		if payloads, last, err = payloadsWhere(ctx, view, s.lastPayload, s.concerns); err != nil {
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
		isDigested := p.holder.Kind == store.HeldByWitness || p.holder.Kind == store.HeldBySpec
		if !isDigested && s.coverText(p) && subjects[p.holder.ID] == "" {
			s.runs = append(s.runs, p.holder.ID)
			subjects[p.holder.ID] = p.holder.ID
		}
	}
	if len(subjects) > 0 {
		s.change(func(tx *store.Tx) error { return tx.ForgetRequests(subjects) })
	}
	return nil
}

// coverDigested covers the payloads whose ids are digests of their text, and reports whether any id changes.
// Witnesses go first, since a spec may cite one.
func (s *survey) coverDigested(payloads []held) bool {
	known := len(s.renamed)
	for _, p := range payloads {
		if p.holder.Kind == store.HeldByWitness {
			s.coverWitness(p)
		}
	}
	for _, p := range payloads {
		if p.holder.Kind == store.HeldBySpec {
			s.coverSpec(p)
		}
	}
	return len(s.renamed) > known
}

// eraserFor returns an eraser of all that may be a copy in a payload of this holder.
func (s *survey) eraserFor(holder store.Holder) *eraser {
	sought := []*needles{s.texts}
	isRecorded := payloadKinds[holder.Kind].isRecorded
	if isRecorded || s.citing[holder.ID] {
		sought = append(sought, s.titles)
	}
	if s.citing[holder.ID] {
		sought = append(sought, s.phrases)
	}
	e := &eraser{renamed: s.renamed}
	for _, n := range sought {
		e.finders = append(e.finders, n.whole.Find)
		if isRecorded {
			e.finders = append(e.finders, s.ellipses.onlyAtCuts(n.pieces.Find))
		}
	}
	return e
}

// coverText reports whether the payload changes.
func (s *survey) coverText(p held) bool {
	e := s.eraserFor(p.holder)
	var left string
	if kind := payloadKinds[p.holder.Kind]; kind.isPlainText {
		left = e.rewrite(p.Body)
	} else {
		left = kind.layout.Rewrite(p.Body, e.rewrite)
	}
	kind, where := p.place()
	if len(s.texts.whole.Find(left)) > 0 {
		s.cannot("Mimir's own structure in %s %s; prune it", kind, p.holder.ID)
	}
	if left == p.Body {
		return false
	}
	if p.holder.Kind == store.HeldByRequest {
		left = withoutStateDigest(left)
	}
	s.found(kind, where, e.excerpt)
	redacted := store.Payload{ID: p.ID, Text: s.notary.Redact(p.Text, left)}
	s.change(func(tx *store.Tx) error { return tx.ReplacePayload(redacted) })
	return true
}

// withoutStateDigest drops the digest of a checkpoint's state as it was, which could be guessed from it.
func withoutStateDigest(body string) string {
	var request store.Request
	if json.Unmarshal([]byte(body), &request) != nil || request.CheckpointDigest == "" {
		return body
	}
	request.CheckpointDigest = ""
	return string(jsonval.Encode(request))
}

func (s *survey) coverWitness(p held) {
	e := s.eraserFor(p.holder)
	old := store.Witness{ID: p.holder.ID, JSON: p.Body}
	left := s.notary.Reissue(old, receipt.SourceLayout.Rewrite(p.Body, e.rewrite))
	if left.ID == old.ID { // it is not concerned, or it was altered and must go on failing its check
		s.coverText(p)
		return
	}
	s.found(string(store.HeldByWitness), shortID(left.ID), e.excerpt)
	s.renamed[old.ID] = left.ID
	s.change(func(tx *store.Tx) error { return cmp.Or(tx.DeleteWitness(old.ID), tx.PutWitness(left)) })
}

// shortID keeps enough of a digest to tell it from others.
func shortID(id string) string { return "…" + id[max(0, len(id)-8):] }

func (s *survey) coverSpec(p held) {
	const fix = "; delete that graph and prune its runs"
	version := p.holder.ID
	before, err := graph.Load([]byte(p.Body))
	if err != nil || before.Version != version { // as for a witness
		s.coverText(p)
		return
	}
	e := s.eraserFor(p.holder)
	plan, err := graph.Load([]byte(before.Layout().Rewrite(p.Body, e.rewrite)))
	if err != nil {
		s.cannot("the graph %s, which would not be valid without it"+fix, before.Name)
		return
	}
	if plan.Version != version {
		s.found("graph", plan.Name+" "+shortID(plan.Version), e.excerpt)
		s.renamed[version] = plan.Version
		s.change(func(tx *store.Tx) error {
			return tx.ReplaceSpec(version, store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON})
		})
	}
	if len(s.texts.whole.Find(plan.JSON)) > 0 {
		s.cannot("a name or a setting in the graph %s, on which its runs' logs rest"+fix, plan.Name)
	}
}
