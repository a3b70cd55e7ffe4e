package memory

import (
	"regexp"
	"strings"
)

// hostTags are the elements in which a coding agent sends its own messages through the hook for prompts.
const hostTags = `task-notification|system-reminder|teammate-message|cross-session-message|agent-message|` +
	`local-command-(?:stdout|stderr|caveat)|bash-(?:stdout|stderr)|ide_opened_file|ide_selection|` +
	`subagent_notification|turn_aborted|hook_prompt|environment_context`

var (
	hostMessageStart = regexp.MustCompile(`(?m)^[ \t]*<(` + hostTags + `)(?:\s[^<>]*)?>`)
	// outputPointer is the line that Claude Code puts after a task's notification.
	outputPointer = regexp.MustCompile(
		`^\s*(?:Read the output file to retrieve the result|Full transcript available at):.*`)
)

// TypedText returns what the user typed of a prompt. It leaves out the messages that the agent's host put before
// and after that, such as the notice that a background task has ended. A message between typed lines was pasted.
func TypedText(prompt string) string {
	rest := strings.TrimSpace(prompt)
	var typed strings.Builder
	pasted := "" // the messages since the last typed text
	for {
		start := hostMessageStart.FindStringSubmatchIndex(rest)
		if start == nil {
			break
		}
		_, after, closed := strings.Cut(rest[start[1]:], "</"+rest[start[2]:start[3]]+">")
		if !closed {
			break
		}
		after = after[len(outputPointer.FindString(after)):]
		if before := rest[:start[0]]; strings.TrimSpace(before) != "" {
			typed.WriteString(pasted + before)
			pasted = ""
			rest = rest[start[0]:]
		}
		if typed.Len() > 0 {
			pasted += rest[:len(rest)-len(after)]
		}
		rest = after
	}
	if strings.TrimSpace(rest) != "" {
		typed.WriteString(pasted + rest)
	}
	return strings.TrimSpace(typed.String())
}
