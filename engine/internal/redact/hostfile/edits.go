package hostfile

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/internal/redact/secret"
)

// plan is how to erase a target from one file, or from one value of a database.
type plan struct {
	// edits are in order, and do not overlap.
	edits         []edit
	isInStructure bool
}

func (p plan) finding() Finding {
	return Finding{CanBeErased: len(p.edits) > 0, IsInStructure: p.isInStructure}
}

// edit overwrites a span with a text, if that fits, and fills the rest of it.
type edit struct {
	span
	text, filler string
}

func marking(s span) edit { return edit{span: s, text: secret.Mark, filler: "*"} }

func (e edit) replacement() string {
	length := int(e.length())
	if length < len(e.text) {
		return strings.Repeat(e.filler, length)
	}
	return e.text + strings.Repeat(e.filler, length-len(e.text))
}

func planPlain(spans []span) (p plan) {
	for _, s := range spans {
		p.edits = append(p.edits, marking(s))
	}
	return p
}

// copyEdited never writes the bytes that are overwritten, so that no further copy of them reaches the disk.
func copyEdited(to io.Writer, source io.ReaderAt, edits []edit) error {
	var at int64
	for _, e := range edits {
		if _, err := io.CopyN(to, from(source, at), e.start-at); err != nil {
			return err
		}
		if _, err := io.WriteString(to, e.replacement()); err != nil {
			return err
		}
		at = e.end
	}
	_, err := io.Copy(to, from(source, at))
	return err
}

// field is a value that holds a match, with what tells whether its agent needs it as it is.
type field struct {
	// name is that of its member or its column.
	name string
	// isGenerated says that it is a number, or the name of a member.
	isGenerated bool
	// isArgument says that a model gave it to a tool, so that its name means nothing to the agent.
	isArgument bool
	// isWhole says that the match is all of it, and isShort that the match is short enough to be there by chance.
	isWhole, isShort bool
}

var (
	// neededNames are those of the values without which an agent cannot resume a session.
	neededNames = strings.Fields(`type role cwd directory worktree rollout_path timestamp
		id uuid sessionId sessionID session_id parentUuid parentId parent_id messageID message_id
		signature thinkingSignature thoughtSignature encrypted_content`)
	generatedName = regexp.MustCompile(
		`(?:^|_)(?:(?:uu)?ids?|at)$|[a-z](?:I[dD]s?|Uuid|UUID|At)$|` +
			`^(?:timestamp|version|model|digest|lastUpdated|startTime)$`)
)

// add plans an edit of a field, unless the match is there by chance, or the agent needs the field.
func (p *plan) add(e edit, f field) {
	isGenerated := f.isGenerated || generatedName.MatchString(f.name)
	switch {
	case isGenerated && f.isShort && !f.isWhole:
	case slices.Contains(neededNames, f.name) && !f.isArgument, f.isGenerated && f.isShort:
		p.isInStructure = true
	default:
		p.edits = append(p.edits, e)
	}
}
