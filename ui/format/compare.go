package format

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"mimir/engine/api"
	"mimir/ui/safe"
)

// ComparisonParts words a comparison: the runs' totals, a line for each step, and then each text that differs.
func ComparisonParts(c api.Comparison) (p Parts) {
	name := func(letter string, r api.Run) []string {
		return []string{letter, r.ID, If(c.A.Graph != c.B.Graph, r.Graph), RunStatus(r)}
	}
	total := func(letter string, r api.Run) []string {
		return []string{
			letter, Took(r.ClockMS), Amount(r.PromptTokens) + " in", Amount(r.CompletionTokens) + " out", Cost(r.Cost),
		}
	}
	p.add("", aligned(name("A", c.A), name("B", c.B)), Verbatim)
	// The totals have lines of their own, so that no figure is wrapped at 80 columns.
	p.add("", aligned(total("A", c.A), total("B", c.B)), Verbatim)

	rows := [][]string{{"STEP", "A", "B", "DIFFERS IN"}}
	const mostListedWhole = 20
	alike := 0
	for _, step := range c.Steps {
		if len(c.Steps) > mostListedWhole && whatDiffers(step) == noDifference {
			alike++
			continue
		}
		rows = append(rows, []string{
			StepPath(step.Path), describeFigures(step.A), describeFigures(step.B), whatDiffers(step),
		})
	}
	p.add("", aligned(rows...)+If(alike > 0, "\nand "+Count(alike, "step")+" with no difference"), Verbatim)

	addDifferences := func(of string, differences []api.Difference) {
		for _, d := range differences {
			if label := of + " › " + d.What; d.Omitted {
				p.add(label, "It differs, and is left out, since a comparison shows 8 MiB of text.", Verbatim)
			} else {
				p.add(label, Difference(d.A, d.B), Diff)
			}
		}
	}
	addDifferences("the run", c.Differences)
	for _, step := range c.Steps {
		addDifferences(StepPath(step.Path), step.Differences)
	}
	return p
}

func aligned(rows ...[]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for _, row := range rows {
		for i := range row {
			row[i] = safe.Line(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\v"))
	}
	_ = table.Flush() // a builder cannot fail
	return Lines(strings.Split(strings.TrimSpace(text.String()), "\n"), strings.TrimSpace)
}

func describeFigures(figures *api.StepFigures) string {
	switch {
	case figures == nil:
		return "–"
	case figures.Reused:
		return StepSign(figures.Status) + " reused"
	}
	tokens := figures.PromptTokens + figures.CompletionTokens
	used := If(tokens > 0, Amount(figures.PromptTokens)+"+"+Amount(figures.CompletionTokens)+" tok")
	return StepSign(figures.Status) + " " + Join(Took(figures.TookMS), used, Cost(figures.Cost))
}

const noDifference = "nothing"

func whatDiffers(step api.ComparedStep) string {
	switch {
	case step.A == nil:
		return "only in B"
	case step.B == nil:
		return "only in A"
	}
	var names []string
	if step.A.Status != step.B.Status {
		names = append(names, "status")
	}
	for _, d := range step.Differences {
		names = append(names, d.What)
	}
	return cmp.Or(strings.Join(names, ", "), noDifference)
}

// Text returns parts with no styles.
func (p Parts) Text() string {
	var texts []string
	for _, part := range p {
		if part.Label != "" {
			part.Text = part.Label + ":\n" + part.Text
		}
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n\n")
}
