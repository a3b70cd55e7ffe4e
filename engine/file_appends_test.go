package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// journal returns a text of numbered lines.
func journal(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "Entry %d: the café by the harbour sold %d coffees.\n", i, i*7)
	}
	return text.String()
}

func TestAnAppendToAnIndexedFileWritesOnlyWhatChanged(t *testing.T) {
	skipIfShort(t)
	const mostWritten = 300 << 10
	text := journal(15_000) // about 850 KB
	f := open(t, obedient).addRoot(map[string]string{"journal.txt": text})
	f.index("")
	f.awaitFilesWith("harbour", "journal.txt")
	f.stop() // which empties the write-ahead log
	f.write("journal.txt", text+"A heron came.\n")
	f.restart()
	f.awaitFilesWith("heron", "journal.txt")
	log, err := os.Stat(filepath.Join(f.config.DataDir, "mimir.db-wal"))
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("the append wrote %d bytes", log.Size())
	wantAtMost(t, "bytes that the append wrote", log.Size(), mostWritten)
}

func TestALongFileStaysWholeAsItGrowsAndShrinks(t *testing.T) {
	f := open(t, obedient).addRoot(nil)
	f.index("")
	previous := "nothing"
	for _, version := range []struct {
		word          string
		before, after int
	}{{"heron", 2000, 0}, {"egret", 2000, 900}, {"ibis", 1000, 900}, {"stork", 3, 0}, {"crane", 0, 2000}} {
		text := journal(version.before) + version.word + "\n" + journal(version.after)
		f.write("journal.txt", text)
		f.awaitFilesWith(version.word, "journal.txt")
		f.awaitFilesWith(previous)
		previous = version.word

		hit := f.mustTool("vector_search_nodes", `{"query":%q,"types":["file"]}`, version.word)
		chunk := at(hit, "results.0.chunk_text")
		wantContains(t, "the chunk", chunk, version.word)
		wantContains(t, "the file", text, chunk)
	}
	f.redact("crane")
	f.wantNowhereOnDisk("crane")

	if _, err := try(f.mimir, api.CheckStore, op.None{}); err != nil {
		t.Error(err)
	}
}
