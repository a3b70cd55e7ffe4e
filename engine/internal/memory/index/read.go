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
	// sniffBytes is how much of a file's start is examined to tell whether it is binary.
	sniffBytes = 8 << 10
)

var languages = map[string]string{
	".ts": "typescript", ".tsx": "typescript", ".js": "javascript", ".jsx": "javascript", ".mjs": "javascript",
	".py": "python", ".java": "java", ".go": "go", ".rs": "rust", ".cs": "csharp", ".rb": "ruby", ".php": "php",
	".cpp": "cpp", ".cc": "cpp", ".hpp": "cpp", ".c": "c", ".h": "c",
	".md": "markdown", ".json": "json", ".yaml": "yaml", ".yml": "yaml", ".xml": "xml",
	".html": "html", ".css": "css", ".scss": "scss", ".sql": "sql",
}

func stampOf(info fs.FileInfo) store.Stamp {
	stamp := store.Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		stamp.Inode = int64(stat.Ino) //nolint:gosec // it is only compared
	}
	return stamp
}

func unreadableReason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return "cannot be read: " + err.Error()
}

// read returns a file's text ready to store, or else sets the reason in entry.Skipped.
func (fw *folderWatcher) read(root *os.Root, entry *store.File) (file memory.File) {
	name := pathOf(*entry)
	raw, err := readUpTo(root, name, entry.Size)
	if err != nil {
		entry.Skipped = unreadableReason(err)
		entry.Stamp = store.Stamp{} // so that the next scan tries again
		return file
	}

	fullPath := filepath.Join(fw.Path, name)
	secretReason := fw.secrets.Reason(fullPath, raw)
	text, decodeErr := textual.Decode(raw)
	size := max(entry.Size, int64(len(raw)), int64(len(text)))
	switch {
	case isBinary(text, decodeErr, raw):
		entry.Skipped = "binary"
	case size > maxFileBytes:
		entry.Skipped = fmt.Sprintf("%s, over the limit of 1 MiB", humanize.IBytes(uint64(size)))
	case decodeErr != nil:
		entry.Skipped = decodeErr.Error()
	case secretReason != "":
		entry.Skipped = secretReason
	default:
		content := textual.PlainLines(string(text))
		file = memory.NewFile(fullPath, name, content, fileProperties(fullPath, *entry, content), fw.WordsOnly)
	}
	return file
}

// fileProperties returns the properties of a file's node.
func fileProperties(fullPath string, entry store.File, content string) map[string]any {
	extension := path.Ext(entry.Name)
	return map[string]any{
		"path":          fullPath,
		"host_path":     fullPath,
		"name":          entry.Name,
		"extension":     extension,
		"size_bytes":    entry.Size,
		"language":      cmp.Or(languages[strings.ToLower(extension)], "generic"),
		"line_count":    strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1,
		"last_modified": time.Unix(0, entry.Modified).UTC().Format(api.ISOTime),
		"indexed_date":  time.Now().UTC().Format(api.ISOTime),
	}
}

// readUpTo reads a file, or only its start if it is over the limit. It does not block on a pipe that has taken the
// file's place.
func readUpTo(root *os.Root, name string, size int64) ([]byte, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limit := int64(maxFileBytes + 1)
	if size > maxFileBytes {
		limit = sniffBytes
	}
	read := bytes.NewBuffer(make([]byte, 0, min(size, limit)+bytes.MinRead))
	_, err = read.ReadFrom(io.LimitReader(file, limit))
	return read.Bytes(), err
}

// isBinary reports whether the start of a file has a NUL, or one control character in ten bytes. It examines the
// decoded text, or the raw bytes if decoding failed.
func isBinary(text []byte, decodeErr error, raw []byte) bool {
	if decodeErr != nil {
		text = raw
	}
	start := text[:min(len(text), sniffBytes)]
	controls := 0
	for _, b := range start {
		if b < ' ' && (b < '\t' || b > '\r') {
			controls++
		}
	}
	return bytes.IndexByte(start, 0) >= 0 || (controls > 0 && controls*10 >= len(start))
}
