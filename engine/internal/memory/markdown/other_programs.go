package markdown

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"mimir/store"

	"golang.org/x/text/unicode/norm"
)

// Other programs' keys for the two dates. They stay properties, so that those programs find them in an export.
var (
	otherCreatedKeys = []string{"Created", "created_at", "date created", "date_created", "creation date", "date"}
	otherUpdatedKeys = []string{
		"Updated", "updated_at", "modified", "Modified", "date modified", "date_modified", "modification date", "lastmod",
	}
)

// fillInFromOtherKeys completes a note from what Claude Code and Obsidian write.
func (p *noteParser) fillInFromOtherKeys(n *note) {
	n.Type = cmp.Or(n.Type, p.otherText("type"), store.DefaultType)
	n.CreatedAt = cmp.Or(n.CreatedAt, p.otherDate(otherCreatedKeys))
	n.UpdatedAt = cmp.Or(n.UpdatedAt, p.otherDate(otherUpdatedKeys))
	p.splitIntoList("tags", func(r rune) bool { return r == ',' || r == '#' || unicode.IsSpace(r) })
	p.splitIntoList("aliases", func(r rune) bool { return r == ',' })

	if isBlank(n.Title) {
		n.Title = p.otherText("name")
	}
	if isBlank(n.Title) {
		n.Title, n.Content = cutHeading(n.Content)
	}
	if isBlank(n.Title) {
		n.Title = norm.NFC.String(strings.TrimSuffix(path.Base(n.path), path.Ext(n.path)))
	}
}

// otherText returns the text of a key that stays a property. Claude Code puts some keys under "metadata".
func (p *noteParser) otherText(key string) string {
	metadata, _ := p.values["metadata"].(map[string]any)
	atTop, _ := textOf(p.values[key])
	nested, _ := textOf(metadata[key])
	return cmp.Or(atTop, nested)
}

// otherDate returns the first date that any of the keys holds.
func (p *noteParser) otherDate(keys []string) time.Time {
	for _, key := range keys {
		text := p.otherText(key)
		if text == "" {
			continue
		}
		if date, err := parseDate(text); err == nil {
			return date
		}
	}
	return time.Time{}
}

// splitIntoList makes a list of a property that was typed as one text.
func (p *noteParser) splitIntoList(key string, isSeparator func(rune) bool) {
	text, isText := p.values[key].(string)
	if !isText || placeholder.MatchString(text) {
		return
	}
	items := []any{}
	for item := range strings.FieldsFuncSeq(text, isSeparator) {
		items = append(items, strings.TrimSpace(item))
	}
	p.values[key] = items
}

var leadingHeading = regexp.MustCompile(`^\s*#[ \t]+(\S.*?)(?:[ \t]+#+)?[ \t]*(?:\n|$)`)

// cutHeading takes a leading "# heading" off a body, unless the body has nothing else.
func cutHeading(body string) (heading, rest string) {
	match := leadingHeading.FindStringSubmatch(body)
	if match == nil {
		return "", body
	}
	rest = body[len(match[0]):]
	if isBlank(rest) {
		return match[1], body
	}
	return match[1], rest
}

// indexLine is a heading, or a line that starts with a link to a Markdown file, as in "- [Title](file.md) - a hint".
var indexLine = regexp.MustCompile(`^\s*(?:$|#+\s|(?:[-*+]\s+|\d+\.\s+)?\**(?:\[.*\]\([^)]*\.md\)|\[\[.+\]\]))`)

// isNote is false for an empty file, and for Claude Code's MEMORY.md when that only lists the other files.
func (n note) isNote() bool {
	if n.UID != "" {
		return true
	}
	if isBlank(n.text) {
		return false
	}
	if path.Base(n.path) != "MEMORY.md" {
		return true
	}
	return slices.ContainsFunc(strings.Split(n.Content, "\n"), func(line string) bool {
		return !indexLine.MatchString(line)
	})
}
