package session

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/session/spool"
	"mimir/engine/internal/workspace"
	"mimir/engine/op"
	"mimir/engine/textual"
)

const (
	// resultBytes is how much is kept of what a tool returned: half from its start, and half from its end.
	resultBytes = 4 << 10
	// replyBytes is the same for a reply, an error, and the subject of a call.
	replyBytes = 32 << 10
	// Secrets are also looked for past a cut, so that one that the cut goes through is seen whole and with its name. That
	// is for at least leastMargin bytes, and on to the end of the word, but for no more than maxMargin.
	leastMargin = 128
	maxMargin   = 8 << 10
	nameLetters = 200
	// clockSlack is how far ahead of now an event may be dated. A plugin keeps its events apart by a millisecond each.
	clockSlack = 100 * time.Millisecond
)

const withheldResult = "[not kept, since it may hold secrets]"

// Prepare turns what an agent reported into an event that may be written to disk. It leaves out a tool's input, private
// spans, likely secrets, and whatever a tool returned from a file that may hold secrets.
func Prepare(reported api.AgentEvent, from op.Origin, secrets workspace.Secrets) spool.Event {
	event := spool.Event{AgentEvent: reported, Folder: from.Folder, Project: from.Project}
	event.ID = cmp.Or(event.ID, rand.Text())
	event.Input = op.Object{}
	event.Tool = cleanName(event.Tool)
	event.Call = cleanName(event.Call)
	if event.At.IsZero() || time.Until(event.At) > clockSlack {
		event.At = time.Now()
	}
	event.At = event.At.Truncate(time.Millisecond)
	event.Process = identify(event.Process)
	if event.Kind == api.EventEnd && strings.HasSuffix(proc.InputOf(event.Process.PID), " (deleted)") {
		event.Kind = api.EventClosed // its terminal has gone
	}

	input := api.InputOf(reported.Input.RawMessage)
	digest := approval.CallDigest(reported.Tool, input)
	switch event.Kind {
	case api.EventPrompt, api.EventSummary:
		event.Text = secret.Mask(secret.WithoutPrivate(event.Text), secret.Mark)
	case api.EventCall:
		event.Text = keptOf(input.Summary(from.Folder), replyBytes)
	case api.EventResult, api.EventAnswered:
		event.CallDigest = digest[:]
		event.Text = keptOf(event.Text, resultBytes)
		if namesSensitiveFile(input, from.Folder, secrets) {
			event.Text = withheldResult
		}
	default:
		event.Text = keptOf(event.Text, replyBytes)
	}
	return event
}

// identify returns a process with its start, or no process if none with that id runs here. The agent may be in a
// container, whose ids mean nothing outside it.
func identify(process api.Process) api.Process {
	status, isRunning := proc.Inspect(process.PID)
	if !isRunning || process.Start != "" && process.Start != status.Start {
		return api.Process{}
	}
	return api.Process{PID: process.PID, Start: status.Start}
}

// keptOf returns what is stored of a text: its start and its end, with private spans and likely secrets masked.
func keptOf(text string, limit int) string {
	text = secret.WithoutPrivateKeys(secret.WithoutClosedSpans(strings.TrimRight(text, " \n")))
	startEnds := marginAfter(text, limit/2)
	endStarts := marginBefore(text, len(text)-limit/2)
	if endStarts <= startEnds {
		return textual.ShortenMiddle(secret.Mask(strings.ToValidUTF8(text, "\uFFFD"), secret.Mark), limit)
	}

	start := secret.Mask(text[:startEnds], secret.Mark)
	start = start[:min(len(start), limit/2)]
	// The end's margin may start with a value whose name is not in it. So it is left out even if masks have made room.
	end := secret.Mask(text[endStarts:], secret.Mark)
	end = end[max(len(end)-limit/2, min(leastMargin, len(end))):]
	return textual.WithoutMiddle(start, len(text)-len(start)-len(end), end)
}

func marginAfter(text string, cut int) int {
	from := min(cut+leastMargin, len(text))
	margin := text[from:min(cut+maxMargin, len(text))]
	if space := strings.IndexAny(margin, " \n"); space >= 0 {
		return from + space
	}
	return from + len(margin)
}

func marginBefore(text string, cut int) int {
	earliest := max(cut-maxMargin, 0)
	startOfWord := func(at int) int {
		return earliest + max(strings.LastIndexAny(text[earliest:max(at, earliest)], " \n"), 0)
	}
	return startOfWord(startOfWord(cut) - leastMargin)
}

// namesSensitiveFile reports whether a call names a file that may hold secrets, as its path or as a word of its
// command.
func namesSensitiveFile(input api.ToolInput, folder string, secrets workspace.Secrets) bool {
	const maxWords = 200
	_, command := input.Command()
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;|&<>()'\"`=:", r) })
	return slices.ContainsFunc(append(input.Files(), words[:min(len(words), maxWords)]...), func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join("/", folder, path)
		}
		return secrets.ByPath(path, false) != ""
	})
}
