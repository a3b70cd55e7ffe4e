package run

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// maxComparedBytes bounds the texts of a comparison.
const maxComparedBytes = 8 << 20

// side is one of two runs that are compared. Only one run's lock is held at a time, and only for one step.
type side struct {
	run           *run
	summary       api.Run
	input, result string
	paths         []string
	figures       map[string]*api.StepFigures
}

// Compare sets two runs side by side. A map or a subgraph is compared by the steps inside it.
func (m *Manager) Compare(ctx context.Context, pair api.RunPair) (api.Comparison, error) {
	a, err := m.sideOf(ctx, pair.A)
	if err != nil {
		return api.Comparison{}, err
	}
	b, err := m.sideOf(ctx, pair.B)
	if err != nil {
		return api.Comparison{}, err
	}

	room := maxComparedBytes
	differing := func(texts ...api.Difference) []api.Difference {
		found := []api.Difference{}
		for _, text := range texts {
			if text.A == text.B {
				continue
			}
			if size := len(text.A) + len(text.B); size <= room {
				room -= size
			} else {
				text = api.Difference{What: text.What, Omitted: true}
			}
			found = append(found, text)
		}
		return found
	}
	comparison := api.Comparison{A: a.summary, B: b.summary, Steps: []api.ComparedStep{}}
	comparison.Differences = differing(
		api.Difference{What: "input", A: a.input, B: b.input}, api.Difference{What: "result", A: a.result, B: b.result})

	for _, path := range mergedPaths(a, b) {
		compared := api.ComparedStep{Path: path, A: a.figures[path], B: b.figures[path], Differences: []api.Difference{}}
		if compared.A != nil && compared.B != nil {
			textsA, errA := a.texts(path)
			textsB, errB := b.texts(path)
			if err := cmp.Or(errA, errB, ctx.Err()); err != nil {
				return api.Comparison{}, err
			}
			compared.Differences = differing(
				api.Difference{What: "model", A: compared.A.Model, B: compared.B.Model},
				api.Difference{What: "system prompt", A: textsA.System, B: textsB.System},
				api.Difference{What: "prompt", A: textsA.Prompt, B: textsB.Prompt},
				api.Difference{What: "output", A: textsA.Output, B: textsB.Output},
				api.Difference{What: "error", A: errorOf(textsA), B: errorOf(textsB)},
			)
		}
		comparison.Steps = append(comparison.Steps, compared)
	}
	return comparison, nil
}

func (m *Manager) sideOf(ctx context.Context, id string) (side, error) {
	return inspect(ctx, m, id, func(r *run) (side, error) {
		s := side{
			run: r, summary: r.summary(), input: jsonval.Pretty(r.request.Input.Any), figures: map[string]*api.StepFigures{},
		}
		if s.summary.Status == api.RunCompleted {
			result, _ := r.root.result() // it completed, so there is one
			s.result = jsonval.Pretty(result)
		}
		for _, row := range r.outline(api.Watch{AllItems: true, AllTurns: true}) {
			ran := r.steps[row.Path]
			if ran == nil || len(ran.children.flows) > 0 {
				continue
			}
			figures := &api.StepFigures{Status: row.Status, Reused: row.Reused, Usage: row.Usage}
			if attempts := row.Attempts; len(attempts) > 0 {
				figures.TookMS = attempts[len(attempts)-1].ToMS - attempts[0].FromMS
			}
			s.paths = append(s.paths, row.Path)
			s.figures[row.Path] = figures
		}
		return s, nil
	})
}

// texts takes the run's lock.
func (s side) texts(path string) (api.StepDetail, error) {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.cache.trim()
	detail := r.stepDetail(api.StepRef{Path: path})
	if ran := r.steps[path]; ran != nil && detail.Prompt == "" && len(ran.parts) > 0 { // such as a call's arguments
		detail.Prompt = r.cache.load(ran.parts[0].begin.text).Prompt
	}
	return detail, r.cache.fault
}

func errorOf(detail api.StepDetail) string {
	if detail.Error == nil {
		return ""
	}
	return detail.Error.Message
}

// mergedPaths returns the paths of both runs. A step that only b has follows the step that it follows in b.
func mergedPaths(a, b side) []string {
	onlyInB := map[string][]string{}
	previous := ""
	for _, path := range b.paths {
		if a.figures[path] != nil {
			previous = path
		} else {
			onlyInB[previous] = append(onlyInB[previous], path)
		}
	}
	paths := onlyInB[""]
	for _, path := range a.paths {
		paths = append(append(paths, path), onlyInB[path]...)
	}
	return paths
}
