package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/textual"
)

// maxProblems is how many errors, and how many warnings, a message spells out.
const maxProblems = 100

// Problem is an error or a warning, with its place in the spec.
type Problem struct {
	Line    int    `json:"line,omitempty"`
	Node    string `json:"node,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// NeededKey is the key that the problem is about, if no node writes that key and so the run's input must supply it.
	NeededKey string `json:"-"`
	// Unsupported marks a node type that Mimir knows and refuses.
	Unsupported bool `json:"-"`
}

// String names the node and the field, for a spec that is not in a file.
func (p Problem) String() string {
	var place []string
	if p.Node != "" {
		place = append(place, fmt.Sprintf("node %q", p.Node))
	}
	if p.Field != "" {
		place = append(place, p.Field)
	}
	return strings.Join(append(place, p.Message), ": ")
}

// In is String with the file and the line in front.
func (p Problem) In(file string) string {
	if p.Line == 0 {
		return fmt.Sprintf("%s: %s", file, p)
	}
	return fmt.Sprintf("%s:%d: %s", file, p.Line, p)
}

// Lines formats each problem, with its line when file is not empty.
func Lines(problems []Problem, file string) []string {
	lines := []string{}
	for _, p := range problems[:min(len(problems), maxProblems)] {
		if file == "" {
			lines = append(lines, p.String())
		} else {
			lines = append(lines, p.In(file))
		}
	}
	if more := len(problems) - maxProblems; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Invalid is the error of a spec that cannot run.
type Invalid struct{ Problems []Problem }

func (e *Invalid) Error() string { return strings.Join(Lines(e.Problems, ""), "\n") }

func invalid(problems ...Problem) *Invalid { return &Invalid{Problems: problems} }

func byLine(problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return problems
}

// suggest is Suggest, until there are too many problems for it to be worth its cost.
func (c *compiler) suggest(typed string, known []string) string {
	if len(c.errors)+len(c.warnings) > maxProblems {
		return ""
	}
	return textual.Suggest(typed, known)
}
