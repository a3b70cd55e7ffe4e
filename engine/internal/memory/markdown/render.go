package markdown

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
	"mimir/store"
)

// render returns the file of a note. It depends only on its arguments, so that a note which is the same has the same
// bytes.
func render(r store.Record, links []store.NamedLink, path string) (string, error) {
	front := mapping{Kind: yaml.MappingNode}
	front.add(keyUID, r.UID)
	front.add(keyTitle, r.Title)
	front.add(keyType, r.Type)
	front.add(keyProject, cmp.Or(r.Project, store.NoProject))
	front.add(keyScope, r.Scope)
	front.addUnlessEmpty(keyTopic, r.Topic)
	if r.Pinned {
		front.add(keyPinned, true)
	}
	front.addUnlessEmpty(keyAuthor, r.Author)
	front.add(keyCreated, timestamp(r.CreatedAt))
	front.add(keyUpdated, timestamp(r.UpdatedAt))
	if r.Class != api.ClassMemory {
		front.add(keyClass, r.Class)
	}
	front.addUnlessEmpty(keyNodeID, r.Name)
	front.addProperties(api.PropertyMap(r.Properties))
	if len(links) > 0 {
		front.addNode(keyLinks, linkList(links))
	}
	front.add(keyExportedAs, path)

	var head strings.Builder
	encoder := yaml.NewEncoder(&head)
	encoder.SetIndent(2)
	if err := encoder.Encode((*yaml.Node)(&front)); err != nil {
		return "", err
	}
	if err := encoder.Close(); err != nil {
		return "", err
	}

	beforeChecksum := "---\n" + head.String()
	afterChecksum := "---\n"
	if r.Content != "" {
		afterChecksum += "\n" + textual.PlainLines(r.Content) + "\n"
	}
	return beforeChecksum + checksumLine(beforeChecksum+afterChecksum) + afterChecksum, nil
}

// checksumLine returns the line by which a file shows that nobody edited it. The text is the rest of the file.
func checksumLine(text string) string {
	return fmt.Sprintf("%s: sha256-%.8x\n", keyChecksum, sha256.Sum256([]byte(strings.TrimSpace(text))))
}

var anyChecksumLine = regexp.MustCompile(`(?m)^` + keyChecksum + `:.*\n`)

func writerOf(text string, isExport bool) memory.FileWriter {
	if !isExport {
		return memory.ByHand
	}
	line := anyChecksumLine.FindString(text)
	if line == checksumLine(strings.Replace(text, line, "", 1)) {
		return memory.ByExport
	}
	return memory.ByExportEdited
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z") }

func linkList(links []store.NamedLink) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, link := range links {
		item := mapping{Kind: yaml.MappingNode}
		item.add(keyType, link.Type)
		item.add(keyTarget, link.To)
		item.addUnlessEmpty(keyAuthor, link.Author)
		item.add(keyCreated, timestamp(link.CreatedAt))
		if link.Properties != "" {
			item.add(keyProperties, api.PropertyMap(link.Properties))
		}
		list.Content = append(list.Content, (*yaml.Node)(&item))
	}
	return list
}

// mapping is a YAML mapping whose keys stay in the order in which they are added.
type mapping yaml.Node

func (m *mapping) addNode(key string, value *yaml.Node) {
	m.Content = append(m.Content, textNode(key), value)
}

func (m *mapping) add(key string, value any) { m.addNode(key, nodeOf(value)) }

func (m *mapping) addUnlessEmpty(key, text string) {
	if text != "" {
		m.add(key, text)
	}
}

func (m *mapping) addProperties(properties map[string]any) {
	namedLikeOwnKeys := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if slices.Contains(ownKeys, name) {
			namedLikeOwnKeys[name] = properties[name]
		} else {
			m.add(name, properties[name])
		}
	}
	if len(namedLikeOwnKeys) > 0 {
		m.add(keyProperties, namedLikeOwnKeys)
	}
}

// nodeOf returns the YAML of a JSON value.
func nodeOf(value any) *yaml.Node {
	switch value := value.(type) {
	case string:
		return textNode(value)
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			list.Content = append(list.Content, nodeOf(item))
		}
		return list
	case map[string]any:
		members := mapping{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			members.add(name, value[name])
		}
		return (*yaml.Node)(&members)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: jsonval.Text(value)}
}

// textNode writes a text on one line. A date stays unquoted, as Obsidian writes it.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	readsAsText := node.ShortTag() == "!!str" || node.ShortTag() == "!!timestamp"
	hasUnprintable := strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	if !readsAsText || hasUnprintable || jsonNumber.MatchString(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
