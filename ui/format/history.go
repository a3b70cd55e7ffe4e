package format

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"mimir/engine/api"
	"mimir/ui/safe"
)

// WhatImportDoes is shown before the operator agrees to an import.
const WhatImportDoes = "Mimir copies their prompts, replies, commands and the ends of results into its own store, " +
	"with secrets masked, and keeps up with them from then on. It changes no transcript, and sends nothing anywhere."

// Unfollowed returns the agents that have transcripts which are not followed.
func Unfollowed(history api.History) (agents []api.AgentHistory) {
	for _, agent := range history.Agents {
		if !agent.Followed {
			agents = append(agents, agent)
		}
	}
	return agents
}

// TranscriptsOf says in a few words whose transcripts there are, and how much they hold.
func TranscriptsOf(agents []api.AgentHistory) string {
	var titles []string
	var bytes int64
	for _, agent := range agents {
		titles = append(titles, agent.Title)
		bytes += agent.Bytes
	}
	whose := strings.Join(titles, " and ")
	if len(agents) > 2 {
		whose = Count(len(agents), "agent")
	}
	return fmt.Sprintf("the transcripts of %s (%s)", whose, Size(bytes))
}

// Size formats a number of bytes.
func Size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// HistoryImportReport says what an import of transcripts did.
func HistoryImportReport(r api.HistoryImported) string {
	lines := []string{"There is nothing new to import."}
	if r.Events > 0 {
		lines[0] = fmt.Sprintf("Imported %s of %s.", Count(r.Events, "event"), Count(r.Sessions, "session"))
	}
	if r.SkippedLines > 0 {
		lines = append(lines, fmt.Sprintf("Skipped %s that Mimir could not read.", Count(r.SkippedLines, "line")))
	}
	if len(r.Unreadable) > 0 {
		lines = append(lines, bulleted("These could not be read:", r.Unreadable))
	}
	return strings.Join(lines, "\n")
}

// UsedCost gives what is known of a cost. It is "unknown" if no part is known, and a lower bound if some part is not.
func UsedCost(used api.Used) string {
	switch {
	case used.Cost == nil, *used.Cost == 0 && used.UnpricedTokens > 0:
		return "unknown"
	case *used.Cost == 0:
		return "$0.00"
	}
	return If(used.UnpricedTokens > 0, "≥") + Cost(*used.Cost)
}

// Usage gives tokens and their cost in a few words, or nothing if there are none.
func Usage(used api.Used) string {
	if used.Sum() == 0 && used.Cost == nil {
		return ""
	}
	return Join(Amount(used.Sum())+" tokens", strings.Replace(UsedCost(used), "unknown", "cost unknown", 1))
}

// UsageHeadings are those of the cells of UsageCells.
func UsageHeadings(by api.UsageGrouping) []string {
	return []string{strings.ToUpper(string(by)), "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"}
}

// UsageCells are one row of a table of usage. The name is untrusted.
func UsageCells(name string, used api.Used) []string {
	return []string{
		name, Amount(used.Input), Amount(used.Output), Amount(used.CacheRead), Amount(used.CacheWrite), UsedCost(used),
	}
}

// UnpricedAdvice says how to give a cost to the tokens that have none, if there are any.
func UnpricedAdvice(total api.Used) string {
	return If(total.UnpricedTokens > 0,
		Amount(total.UnpricedTokens)+" tokens have no known cost; [prices] in config.toml gives their models one.")
}

// AgentCopyNotes has a line for each session that saw the text in one of the agents' files, and for what is to be said
// of the file. They are safe to draw.
func AgentCopyNotes(file api.AgentCopy) (lines []string) {
	for _, seen := range file.Sessions {
		sentTo := If(len(seen.Models) > 0, "sent to "+strings.Join(seen.Models, ", "))
		lines = append(lines, safe.Line(Join("session "+seen.Session, seen.Title, sentTo)))
	}
	switch {
	case file.State == api.FileWaits:
		lines = append(lines, "It is in use. Mimir rewrites it as soon as its agent has quit.")
	case file.State == api.FileHolds && file.IsInUse:
		lines = append(lines, "It is in use, so it can be rewritten only once its agent has quit.")
	}
	if file.Problem != "" {
		lines = append(lines, safe.Line("But "+file.Problem+"."))
	}
	return lines
}

// CountFiles counts the agents' files that a redaction has left in a state.
func CountFiles(found api.Copies, state api.FileState) (count int) {
	for _, file := range found.Transcripts {
		if file.State == state {
			count++
		}
	}
	return count
}

// HitLabel says in a word what kind of event a search found.
func HitLabel(hit api.HistoryHit) string {
	switch hit.Kind {
	case api.EventCall:
		return "called"
	case api.EventResult:
		return "a call failed"
	default:
		return EventLabel(api.SessionEvent{Kind: hit.Kind, Text: hit.Snippet})
	}
}
