package memory

import (
	"regexp"
	"slices"
	"strings"
)

const minLearningBytes = 20

var (
	learningsHeading = regexp.MustCompile(
		`(?im)^#{2,3}[ \t]+(?:key[ \t]+learnings?|learnings?|aprendizajes(?:[ \t]+clave)?):?[ \t\r]*$`)
	sectionHeading = regexp.MustCompile(`^#{1,3}[ \t]`)
	listMarker     = regexp.MustCompile(`^[ \t]*(?:(\d+[.)])|[-*+])[ \t]+`)
	codeFence      = regexp.MustCompile("^[ \t]*(```+|~~~+)[^`]*$")
)

// learnings returns the items, as they were written, of the last section of learnings that has any.
func learnings(text string) []string {
	for _, heading := range slices.Backward(learningsHeading.FindAllStringIndex(text, -1)) {
		var found []string
		for _, item := range listItems(text[heading[1]:]) {
			if written := strings.TrimSpace(strings.Join(item.lines, "\n")); len(written) >= minLearningBytes {
				found = append(found, written)
			}
		}
		if len(found) > 0 {
			return found
		}
		text = text[:heading[0]]
	}
	return nil
}

// listItem is an item of a Markdown list, with the lines that continue it and the lists inside it.
type listItem struct {
	lines    []string
	numbered bool
	// markerColumn is where its number or bullet starts, and textColumn where its text does.
	markerColumn, textColumn int
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func (item *listItem) add(line string) {
	item.lines = append(item.lines, line[min(indentOf(line), item.textColumn):])
}

// contains reports whether a line with a list marker belongs to the item. Bullets below a number are its details.
func (item *listItem) contains(line string, numbered bool) bool {
	nested := indentOf(line) > item.markerColumn+1 || (indentOf(line) > item.markerColumn && line[0] == '\t')
	return nested || (item.numbered && !numbered)
}

// listItems returns the outermost items that come before the next heading.
func listItems(section string) (items []*listItem) {
	var (
		current    *listItem
		openFence  string
		afterBlank bool
	)
	for line := range strings.Lines(section) {
		line = strings.TrimRight(line, "\r\n")
		marker := listMarker.FindStringSubmatch(line)
		fence := codeFence.FindStringSubmatch(line)
		blank := strings.TrimSpace(line) == ""
		switch {
		case openFence != "":
			if strings.HasPrefix(strings.TrimSpace(line), openFence) {
				openFence = ""
			}
		case fence != nil:
			openFence = fence[1]
		case sectionHeading.MatchString(line):
			return items
		case marker != nil && (current == nil || !current.contains(line, marker[1] != "")):
			current = &listItem{numbered: marker[1] != "", markerColumn: indentOf(line), textColumn: len(marker[0])}
			items = append(items, current)
			line = line[len(marker[0]):]
		case marker == nil && afterBlank && !blank && indentOf(line) == 0:
			current = nil // a paragraph ends the list
		}
		if current != nil {
			current.add(line)
		}
		afterBlank = blank
	}
	return items
}
