package ui

import (
	"context"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"mimir/ui/widget"
)

var update = flag.Bool("update", false, "write docs/keys.md")

func TestTheKeyReferenceIsThatOfTheConsole(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		_ = os.WriteFile(path, []byte(keyReference()), 0o644)
	}
	if page, err := os.ReadFile(path); string(page) != keyReference() {
		t.Errorf("docs/keys.md is out of date (%v); run make keys", err)
	}
}

func TestNoKeyOfAPaneHidesOneThatWorksEverywhere(t *testing.T) {
	c := newConsole(t.Context(), Options{})
	global := map[string]bool{}
	for _, k := range c.globalKeys() {
		for _, name := range k.Keys() {
			global[name] = true
		}
	}
	for _, pane := range append(c.panes, c.views...) {
		for _, k := range pane.Keys() {
			for _, name := range k.Keys() {
				if global[name] {
					t.Errorf("%s takes %s for %q", pane.Title(), name, k.Help().Desc)
				}
			}
		}
	}
}

// keyReference returns every key as Markdown, from the declarations that the console runs on.
func keyReference() string {
	c := newConsole(context.Background(), Options{})
	var page strings.Builder
	page.WriteString("# Keys\n\n`make keys` writes this page from the console's own declarations. " +
		"Where two rows have one key, it does whichever fits.\n")
	writeKeyTable(&page, "Everywhere", c.globalKeys())
	_, shared := splitShared(c.approvals.Keys())
	writeKeyTable(&page, "Lists and text", shared)

	for _, pane := range slices.Concat(c.panes, c.views) {
		own, _ := splitShared(pane.Keys())
		writeKeyTable(&page, pane.Title(), own)
		if pane == c.memory {
			own, _ = splitShared(c.memory.FolderKeys())
			writeKeyTable(&page, "Memory, under Folders", own)
		}
	}
	return page.String()
}

func writeKeyTable(page *strings.Builder, title string, keys []widget.Key) {
	page.WriteString("\n## " + title + "\n\n| Key | Does |\n|---|---|\n")
	for _, k := range keys {
		names := slices.DeleteFunc(slices.Clone(k.Keys()), func(name string) bool { return name == " " })
		page.WriteString("| `" + strings.Join(names, "` `") + "` | " + k.Help().Desc + " |\n")
	}
}
