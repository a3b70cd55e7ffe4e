package index

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	maxFileBytes = api.MaxNoteBytes
	sniffed      = 8 << 10
)

var languages = map[string]string{
	".ts": "typescript", ".tsx": "typescript", ".js": "javascript", ".jsx": "javascript", ".mjs": "javascript", ".py": "python", ".java": "java",
	".go": "go", ".rs": "rust", ".cpp": "cpp", ".cc": "cpp", ".hpp": "cpp", ".c": "c", ".h": "c", ".cs": "csharp", ".rb": "ruby", ".php": "php",
	".md": "markdown", ".json": "json", ".yaml": "yaml", ".yml": "yaml", ".xml": "xml", ".html": "html", ".css": "css", ".scss": "scss", ".sql": "sql",
}

func stampOf(info fs.FileInfo) store.Stamp {
	stamp := store.Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		stamp.Inode = int64(stat.Ino) //nolint:gosec // it is only compared
	}
	return stamp
}

func unreadable(err error) string {
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = fault.Err
	}
	return "cannot be read: " + err.Error()
}

// read returns a file's text ready to store, or else notes in its entry why not.
func (k *keeper) read(root *os.Root, entry *store.File) (file memory.File) {
	name := path.Join(entry.Directory, entry.Name)
	raw, err := readUpTo(root, name, entry.Size)
	if err != nil { // with no stamp, it is tried again
		entry.Skipped, entry.Stamp = unreadable(err), store.Stamp{}
		return file
	}
	whole := filepath.Join(k.Path, name)
	secret := k.secrets.Reason(whole, raw)
	text, err := textual.Decode(raw)
	switch size := max(entry.Size, int64(len(raw)), int64(len(text))); {
	case isBinary(text, err, raw):
		entry.Skipped = "binary"
	case size > maxFileBytes:
		entry.Skipped = fmt.Sprintf("%s, over the limit of 1 MiB", humanize.IBytes(uint64(size)))
	case err != nil:
		entry.Skipped = err.Error()
	case secret != "":
		entry.Skipped = secret
	default:
		content := textual.PlainLines(string(text))
		file = memory.NewFile(whole, name, content, map[string]any{
			"path": whole, "host_path": whole, "name": entry.Name, "extension": path.Ext(name), "size_bytes": entry.Size,
			"language": cmp.Or(languages[strings.ToLower(path.Ext(name))], "generic"), "line_count": strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1,
			"last_modified": time.Unix(0, entry.Modified).UTC().Format(api.ISOTime), "indexed_date": time.Now().UTC().Format(api.ISOTime),
		}, k.WordsOnly)
	}
	return file
}

// readUpTo reads only the start of a file that is over the limit. It does not wait on a pipe that has taken a file's place.
func readUpTo(root *os.Root, name string, size int64) ([]byte, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limit := int64(maxFileBytes + 1)
	if size > maxFileBytes {
		limit = sniffed
	}
	read := bytes.NewBuffer(make([]byte, 0, min(size, limit)+bytes.MinRead))
	_, err = read.ReadFrom(io.LimitReader(file, limit))
	return read.Bytes(), err
}

// isBinary looks at the start for a NUL, or for one control character in ten.
func isBinary(text []byte, undecodable error, raw []byte) bool {
	if undecodable != nil {
		text = raw
	}
	start, controls := text[:min(len(text), sniffed)], 0
	for _, b := range start {
		if b < ' ' && (b < '\t' || b > '\r') {
			controls++
		}
	}
	return bytes.IndexByte(start, 0) >= 0 || controls > 0 && controls*10 >= len(start)
}
