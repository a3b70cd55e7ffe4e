package tomledit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Section is the table [Parent.Name], with the tables below it.
type Section struct{ Parent, Name string }

// Get returns the section's values, or nil if the text has no such section.
func (s Section) Get(text string) (Table, error) {
	values, _, err := s.parse(text)
	return values, err
}

// Set rewrites the section, or adds it at the end. Comments inside the old section move to just below its header.
// If the section has these values already, the text is returned unchanged.
func (s Section) Set(text string, values Table) (string, error) {
	old, rest, err := s.parse(text)
	if err != nil {
		return "", err
	}
	header, body, err := s.render(values)
	if err != nil {
		return "", err
	}

	var edited string
	switch {
	case old != nil:
		parts := s.split(text)
		edited = parts.before + header + parts.comments + body + parts.after
	case strings.TrimSpace(text) == "":
		edited = header + body
	default:
		edited = strings.TrimRight(text, "\n") + "\n\n" + header + body
	}

	written, restAfter, err := s.parse(edited)
	if err != nil || !sameValues(rest, restAfter) {
		return "", ErrLayout
	}
	if old != nil && sameValues(written, old) {
		return text, nil
	}
	return edited, nil
}

// Remove deletes the section and the blank line above it.
func (s Section) Remove(text string) (string, error) {
	old, rest, err := s.parse(text)
	if err != nil || old == nil {
		return text, err
	}

	parts := s.split(text)
	if strings.HasSuffix(parts.before, "\n\n") {
		parts.before = strings.TrimSuffix(parts.before, "\n")
	}
	edited := parts.before + parts.after

	left, restAfter, err := s.parse(edited)
	if err != nil || left != nil || !sameValues(rest, restAfter) {
		return "", ErrLayout
	}
	return edited, nil
}

// parse returns the section's values, and the document without them.
func (s Section) parse(text string) (values, rest Table, _ error) {
	rest, err := Parse(text)
	if err != nil {
		return nil, nil, err
	}
	parent, _ := rest[s.Parent].(Table)
	values, _ = parent[s.Name].(Table)
	delete(parent, s.Name)
	if len(parent) == 0 {
		delete(rest, s.Parent)
	}
	return values, rest, nil
}

// render returns the section's header line and the lines below it.
func (s Section) render(values Table) (header, body string, _ error) {
	encoded, err := toml.Marshal(Table{s.Parent: Table{s.Name: values}})
	if err != nil {
		return "", "", err
	}
	lines := slices.Collect(strings.Lines(string(encoded)))

	// The first line is the parent's header, which the file may have already.
	header = lines[1]
	var kept strings.Builder
	for i := 2; i < len(lines); i++ {
		// A table that holds only tables needs no header of its own.
		path, isHeader := strings.CutSuffix(lines[i], "]\n")
		if isHeader && i+1 < len(lines) && strings.HasPrefix(lines[i+1], path+".") && !strings.HasPrefix(path, "[[") {
			continue
		}
		kept.WriteString(lines[i])
	}
	return header, kept.String(), nil
}

// sectionParts is a text without a section's keys and headers.
type sectionParts struct {
	before   string // all that is above the section's first header
	comments string // the comments inside the section, one on each line
	after    string // all the rest
}

var commentInLine = regexp.MustCompile(`#[^"']*\n?$|^\s*#.*\n?`)

// split takes the section out of a text. Comments at the end of one of its tables belong to whatever follows them.
func (s Section) split(text string) sectionParts {
	ownHeader := regexp.MustCompile(`^\s*\[\s*` + regexp.QuoteMeta(s.Parent) +
		`\s*\.\s*["']?` + regexp.QuoteMeta(s.Name) + `["']?\s*[.\]]`)
	var (
		parts     sectionParts
		outside   = &parts.before // where the lines of other tables go
		inSection bool
		undecided string // blank lines and comments; the next line shows which table they belong to
	)
	for line := range strings.Lines(text) {
		switch {
		case inSection && isBlankOrComment(line):
			undecided += line
			continue
		case ownHeader.MatchString(line), inSection && !headerLine.MatchString(line):
			parts.comments += commentsIn(undecided + line)
			outside = &parts.after
			inSection = true
		default:
			*outside += undecided + line
			inSection = false
		}
		undecided = ""
	}
	if strings.TrimSpace(undecided) != "" {
		parts.after += undecided
	}
	return parts
}

// commentsIn returns the comments of a text, one on each line.
func commentsIn(text string) string {
	var comments strings.Builder
	for line := range strings.Lines(text) {
		if comment := strings.TrimSpace(commentInLine.FindString(line)); comment != "" {
			comments.WriteString(comment + "\n")
		}
	}
	return comments.String()
}
