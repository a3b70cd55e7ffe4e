package format

import (
	"fmt"
	"time"

	"mimir/engine/api"
)

// Savings formats an estimate of the tokens saved, which may be negative.
func Savings(saved int) string {
	if saved < 0 {
		return Amount(-saved) + " extra tokens"
	}
	return Amount(saved) + " tokens saved"
}

// ScriptFacts returns what is known of an execution, for a table.
func ScriptFacts(d api.ScriptDetail) [][]string {
	tokens := ""
	if d.Status != api.ScriptRunning && d.ScriptTokens > 0 {
		tokens = fmt.Sprintf("about %s (an estimate: %d as a script, %d as direct calls)",
			Savings(d.Saved()), d.ScriptTokens, d.DirectTokens)
	}
	return [][]string{
		{"Status", Join(string(d.Status), Took(d.TookMS), Count(len(d.Calls), "call"))},
		{"From", Join(d.Client, d.Step, d.CreatedAt.Local().Format(time.DateTime))},
		{"Checked", d.Checked.Sentence()},
		{"Notice", d.Notice},
		{"Tokens", tokens},
	}
}
