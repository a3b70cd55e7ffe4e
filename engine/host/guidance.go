package host

import (
	"regexp"
	"strings"
)

// paragraphs puts an empty line between a text and what is added to it.
func paragraphs(text, added string) string {
	if strings.TrimSpace(text) == "" {
		return added
	}
	return strings.TrimRight(text, "\n") + "\n\n" + added
}

const (
	guidanceMark  = "<!-- mimir: start -->"
	guidanceStart = guidanceMark + "\n"
	guidanceEnd   = "<!-- mimir: end -->\n"
)

var guidanceBlock = regexp.MustCompile(`(?s)(\n?)` + guidanceStart + `.*?` + guidanceEnd + `?`)

// setGuidance keeps Mimir's part of a file of the user's between two marks.
func setGuidance(text string, remove bool) string {
	block := guidanceStart + guidance + guidanceEnd
	switch at := guidanceBlock.FindStringSubmatchIndex(text); {
	case at != nil && remove:
		return text[:at[0]] + text[at[1]:]
	case at != nil:
		return text[:at[3]] + block + text[at[1]:]
	case remove:
		return text
	}
	return paragraphs(text, block)
}
