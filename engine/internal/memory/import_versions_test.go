package memory

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/store"
)

// history returns a version for each space-separated content, newest first. The newest is written at the given second.
func history(contents string, second int64) (versions []store.Revision) {
	for i, content := range strings.Fields(contents) {
		versions = append(versions, store.Revision{Number: i + 1, Content: content})
	}
	slices.Reverse(versions)
	versions[0].WrittenAt = time.Unix(second, 0)
	return versions
}

func TestVersionsToAdd(t *testing.T) {
	const (
		earlier = iota
		localTime
		later
	)
	for _, c := range []struct {
		name, local, file string
		fileTime          int64
		wantAdded         string
		wantReplaces      bool
	}{
		{"the same", "a b", "a b", later, "", false},
		{"the file is behind", "a b", "a", earlier, "", false},
		{"the file is ahead", "a", "a b c", later, "b c", true},
		{"the file is ahead, with a slow clock", "a", "a b", earlier, "b", true},
		{"both edited, the file later", "a b", "a c", later, "c", true},
		{"both edited, the file earlier", "a b", "a c", earlier, "c", false},
		{"the file went back to an old text", "a b", "a b a", later, "a", true},
		{"redacted text stays out", "key=[REDACTED]", "key=hunter2", later, "", false},
	} {
		inFile := history(c.file, c.fileTime)
		file := ArchivedRecord{Record: withVersion(store.Record{}, inFile[0]), Revisions: inFile[1:]}
		added, replaces := versionsToAdd(history(c.local, localTime), file)

		var contents []string
		for _, version := range added {
			contents = append(contents, version.Content)
		}
		if got := strings.Join(contents, " "); got != c.wantAdded {
			t.Errorf("%s: got %q added, want %q", c.name, got, c.wantAdded)
		}
		if replaces != c.wantReplaces {
			t.Errorf("%s: got replaces %v, want %v", c.name, replaces, c.wantReplaces)
		}
	}
}

func TestIsRedactionOf(t *testing.T) {
	for text, want := range map[string]bool{
		"a b c":                   true,
		"[REDACTED]":              true,
		"a [REDACTED] c":          true,
		"[REDACTED] b [REDACTED]": true,
		"a b":                     false,
		"x [REDACTED] c":          false,
		"a [REDACTED] x":          false,
		"[REDACTED] x [REDACTED]": false,
	} {
		if got := isRedactionOf(text, "a b c"); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
