package format

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestTheTotalsOfAComparisonFitADialogAt80Columns(t *testing.T) {
	const dialogColumns = 70
	var c api.Comparison
	c.A.ID = "run-0123456789abcdef0123456789abcdef"
	c.A.Graph = "triage-of-the-support-tickets"
	c.A.CompletionTokens = 5
	var totals string
	for _, part := range ComparisonParts(c) {
		for line := range strings.Lines(part.Text) {
			if strings.Contains(line, "5 out") {
				totals = line
			}
		}
	}
	if totals == "" || len(totals) > dialogColumns {
		t.Errorf("got the totals %q, want a line of at most %d columns", totals, dialogColumns)
	}
}
