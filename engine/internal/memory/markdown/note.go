package markdown

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/internal/memory"
	"mimir/engine/jsonval"
	"mimir/store"
)

// The keys of front matter that Mimir knows. Any other key is a property of the note.
const (
	keyUID        = "uid"
	keyTitle      = "title"
	keyType       = "type"
	keyProject    = "project"
	keyScope      = "scope"
	keyTopic      = "topic_key"
	keyPinned     = "pinned"
	keyAuthor     = "author"
	keyCreated    = "created"
	keyUpdated    = "updated"
	keyClass      = "node_class"
	keyNodeID     = "node_id"
	keyLinks      = "links"
	keyProperties = "properties" // holds the properties that are named like one of these keys
	keyExportedAs = "mimir_file"
	keyChecksum   = "mimir_checksum"
)

var ownKeys = []string{
	keyUID, keyTitle, keyType, keyProject, keyScope, keyTopic, keyPinned, keyAuthor, keyCreated, keyUpdated,
	keyClass, keyNodeID, keyLinks, keyProperties, keyExportedAs, keyChecksum,
}

// note is a file that has been parsed.
type note struct {
	store.Record
	links []store.NamedLink
	// path is where the file is within the folder, and exportedAs where an export wrote it.
	path, exportedAs string
	writer           memory.FileWriter
	// text is the whole file, with plain line ends.
	text string
	// hasDerivedUID says that the uid follows from the path, since the file names none or is a copy.
	hasDerivedUID bool
}

// noteParser takes Mimir's keys out of front matter, and leaves the properties.
type noteParser struct {
	frontMatter
	// isExport says that Mimir's keys have Mimir's meaning. In other files, a value of another form is a property.
	isExport bool
	fault    error // the first
}

// parseNote reads the text of a file, whose lines end in line feeds.
func parseNote(filePath, text string) (note, error) {
	front, body, err := splitFile(text)
	if err != nil {
		return note{}, err
	}
	_, isExport := front.values[keyChecksum]
	p := noteParser{frontMatter: front, isExport: isExport}
	n := note{path: filePath, text: text, writer: writerOf(text, isExport)}
	delete(p.values, keyChecksum)
	n.exportedAs = p.takeText(keyExportedAs)

	n.Record = p.takeFields()
	n.links = p.takeLinks()
	n.Content = body
	if !isExport {
		p.fillInFromOtherKeys(&n)
	}
	n.Properties = p.properties()
	return n, p.fault
}

func (p *noteParser) takeFields() store.Record {
	isScope := func(text string) bool {
		return slices.Contains([]string{store.ScopeProject, store.ScopePersonal, store.ScopeGlobal}, strings.ToLower(text))
	}
	// A wiki link or a placeholder means something only to Obsidian.
	isOwnText := func(text string) bool { return p.isExport || !obsidianValue.MatchString(text) }
	return store.Record{
		Kind:      store.KindNote,
		UID:       p.takeTextIf(keyUID, memory.IsUID, "a uid; restore it, or remove the line to make a new note"),
		Title:     p.takeTextIf(keyTitle, isOwnText, needsText),
		Type:      p.takeText(keyType),
		Project:   p.takeTextIf(keyProject, isOwnText, needsText),
		Scope:     p.takeTextIf(keyScope, isScope, "a scope; write project, personal or global"),
		Topic:     p.takeText(keyTopic),
		Pinned:    p.takeFlag(keyPinned),
		Author:    p.takeText(keyAuthor),
		CreatedAt: p.takeDate(keyCreated),
		UpdatedAt: p.takeDate(keyUpdated),
		Class:     p.takeText(keyClass),
		Name:      p.takeText(keyNodeID),
	}
}

func (p *noteParser) fail(key, format string, args ...any) {
	if p.fault == nil {
		p.fault = faultAt(p.lines[key], format, args...)
	}
}

// refuse is for a value that does not have the form that Mimir gives its key. Outside an export, it stays a property.
func (p *noteParser) refuse(key, wantedAndFix string) {
	if p.isExport {
		p.fail(key, "the value of %s is not %s", key, wantedAndFix)
	}
}

// textOf returns a scalar as text. A missing value is the empty text.
func textOf(value any) (text string, isScalar bool) {
	switch value.(type) {
	case nil:
		return "", true
	case string, json.Number, bool:
		return jsonval.Text(value), true
	}
	return "", false
}

const needsText = "text; put it in quotes"

func (p *noteParser) takeText(key string) string {
	return p.takeTextIf(key, func(string) bool { return true }, needsText)
}

func (p *noteParser) takeTextIf(key string, isValid func(string) bool, wantedAndFix string) string {
	text, isScalar := textOf(p.values[key])
	if !isScalar || (text != "" && !isValid(text)) {
		p.refuse(key, wantedAndFix)
		return ""
	}
	delete(p.values, key)
	return text
}

var flags = map[string]bool{
	"true": true, "yes": true, "on": true, "1": true,
	"false": false, "no": false, "off": false, "0": false,
}

func (p *noteParser) takeFlag(key string) bool {
	isFlag := func(text string) bool {
		_, known := flags[strings.ToLower(text)]
		return known
	}
	return flags[strings.ToLower(p.takeTextIf(key, isFlag, "true or false; write one of those"))]
}

// placeholder is what stands for a date in a template of Obsidian or of its Templater plugin.
var placeholder = regexp.MustCompile(`\{\{|<%`)

func (p *noteParser) takeDate(key string) time.Time {
	isNoPlaceholder := func(text string) bool { return !placeholder.MatchString(text) }
	return p.date(key, p.takeTextIf(key, isNoPlaceholder, "a date; write it as 2024-03-25"))
}

// date reads a date that is in the value of a key.
func (p *noteParser) date(key, text string) time.Time {
	if isBlank(text) {
		return time.Time{}
	}
	date, err := parseDate(text)
	if err != nil {
		p.fail(key, "%.60q %v; write it as year-month-day, such as 2024-03-25 or 2024-03-25 14:30", text, err)
	}
	return date
}

// takeLinks reads a list of links, each with a type and a target. The source is set once the note's uid is known.
func (p *noteParser) takeLinks() []store.NamedLink {
	const wantedAndFix = "a list of links; give each a `type`, and a note's uid as its `target`"
	items, isList := p.values[keyLinks].([]any)
	if !isList && p.values[keyLinks] != nil {
		p.refuse(keyLinks, wantedAndFix)
		return nil
	}
	var links []store.NamedLink
	for _, item := range items {
		link, isLink := p.link(item)
		if !isLink {
			p.refuse(keyLinks, wantedAndFix)
			return nil
		}
		links = append(links, link)
	}
	delete(p.values, keyLinks)
	return links
}

const keyTarget = "target"

func (p *noteParser) link(item any) (link store.NamedLink, isLink bool) {
	members, _ := item.(map[string]any)
	link.Type, _ = textOf(members[keyType])
	link.To, _ = textOf(members[keyTarget])
	if link.Type == "" || !memory.IsUID(link.To) {
		return link, false
	}
	link.Author, _ = textOf(members[keyAuthor])
	created, _ := textOf(members[keyCreated])
	link.CreatedAt = p.date(keyLinks, created)

	properties := map[string]any{}
	for name, value := range members {
		if !slices.Contains([]string{keyType, keyTarget, keyAuthor, keyCreated}, name) {
			properties[name] = value
		}
	}
	link.Properties = encodeProperties(withNestedProperties(properties))
	return link, true
}

// properties returns what is left of the front matter.
func (p *noteParser) properties() store.Properties {
	if !p.isExport {
		return encodeProperties(p.values)
	}
	return encodeProperties(withNestedProperties(p.values))
}

// withNestedProperties moves the members of "properties" up beside the other members.
func withNestedProperties(members map[string]any) map[string]any {
	if nested, isObject := members[keyProperties].(map[string]any); isObject {
		delete(members, keyProperties)
		maps.Copy(members, nested)
	}
	return members
}

func encodeProperties(members map[string]any) store.Properties {
	if len(members) == 0 {
		return ""
	}
	return store.Properties(jsonval.Encode(members))
}
