package host

import (
	_ "embed"
	"regexp"
	"strings"

	"mimir/engine/host/edit"
)

// guidance tells a host's model when to use Mimir's tools.
//
//go:embed guidance.md
var guidance string

const (
	guidanceStart = "<!-- mimir: start -->"
	guidanceEnd   = "<!-- mimir: end -->"
)

// guidanceBlock captures the line end before the block, which set-up added with it.
var guidanceBlock = regexp.MustCompile(`(?s)(\n?)` + guidanceStart + `\n.*?` + guidanceEnd + `\n?`)

// HasGuidance reports whether a text has Mimir's guidance in it.
func HasGuidance(text string) bool { return strings.Contains(text, guidanceStart) }

// PlanGuidance adds, updates or removes Mimir's guidance, between two markers in a Markdown file of the user's.
func PlanGuidance(plan *edit.Plan, path string, setup Setup) {
	plan.Edit(path, func(text string) (string, error) {
		if setup.Remove {
			return withoutGuidance(text), nil
		}
		return withGuidance(text), nil
	})
}

func withGuidance(text string) string {
	block := guidanceStart + "\n" + guidance + guidanceEnd + "\n"
	if match := guidanceBlock.FindStringSubmatchIndex(text); match != nil {
		afterLineEnd := match[3]
		return text[:afterLineEnd] + block + text[match[1]:]
	}
	if strings.TrimSpace(text) == "" {
		return block
	}
	return strings.TrimRight(text, "\n") + "\n\n" + block
}

func withoutGuidance(text string) string {
	match := guidanceBlock.FindStringIndex(text)
	if match == nil {
		return text
	}
	return text[:match[0]] + text[match[1]:]
}
