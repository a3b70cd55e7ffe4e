package run

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// List returns the runs that a query asks for.
func (m *Manager) List(ctx context.Context, query api.RunQuery) (listed api.Runs, _ error) {
	if query.Sort != "" && !query.Sort.IsKnown() {
		return listed, op.Errorf(op.CodeInvalidParams,
			"runs are sorted by age, graph, status, input, model, in, out, cost, time or forks, not by %.40q", query.Sort)
	}
	runs, err := m.Store.Runs(ctx, query)
	if err != nil {
		return listed, err
	}
	stored := slices.Clone(runs)
	listed.Runs = m.withLiveStatus(runs)
	for i := range listed.Runs {
		listed.Runs[i].Forks = stored[i].Forks
		listed.Runs[i].Input = startOfInput(stored[i].Input)
	}

	if listed.Total, err = m.Store.CountRuns(ctx, ""); err != nil {
		return listed, err
	}
	listed.Matching = listed.Total
	if query.Filter != "" {
		listed.Matching, err = m.Store.CountRuns(ctx, query.Filter)
	}
	return listed, err
}

// startOfInput returns the first values of an input on one line, given the start of its request's JSON.
func startOfInput(requestStart string) string {
	const shownBytes = 200
	_, input, _ := strings.Cut(requestStart, `"input":`)
	input = strings.TrimRight(input, `\`) + `…"` // which closes a text that was cut
	tokens := json.NewDecoder(strings.NewReader(input))
	tokens.UseNumber()

	var (
		values []string
		open   []json.Delim
		isName bool
	)
	for isFirst := true; isFirst || len(open) > 0; isFirst = false {
		token, err := tokens.Token()
		if err != nil {
			break
		}
		bracket, isBracket := token.(json.Delim)
		switch {
		case bracket == '{' || bracket == '[':
			open = append(open, bracket)
		case isBracket:
			open = open[:len(open)-1]
		case isName:
			isName = false
			continue
		case token != nil && token != "":
			values = append(values, strings.Join(strings.Fields(fmt.Sprint(token)), " "))
		}
		isName = len(open) > 0 && open[len(open)-1] == '{'
	}
	return textual.Shorten(strings.Join(values, " · "), shownBytes)
}
