package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/graph"
)

// filler matches what a model writes where it only copies the shape of an answer:
// dots, a hint in angle brackets, or the name of a type or a field.
var filler = regexp.MustCompile(`(?i)^\s*(?:[.…][.…\s]*|<[\w ]*>|` +
	`string|title|prompt|goal|feedback|why|what is wrong|what must change)\s*$`)

// fillerInPlan names the first field of a plan that holds filler, or returns nothing.
func fillerInPlan(plan *graph.Plan) string {
	for _, v := range plan.Vertices {
		task, isTask := v.Config.(*graph.Task)
		if !isTask {
			continue
		}
		texts := append([]string{task.Prompt, task.Role}, task.Criteria...)
		if task.Title != v.ID {
			texts = append(texts, task.Title)
		}
		if i := slices.IndexFunc(texts, filler.MatchString); i >= 0 {
			return fmt.Sprintf("the task %s has %q in place of real text", v.ID, strings.TrimSpace(texts[i]))
		}
	}
	return ""
}

func (v Verdict) hasFiller() bool {
	return slices.ContainsFunc(slices.Concat([]string{v.Feedback}, v.Issues, v.Fixes), filler.MatchString)
}
