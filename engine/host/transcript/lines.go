package transcript

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"
)

const (
	// checkedBytes is how much of what comes before a cursor has to be unchanged for reading to go on from there.
	checkedBytes = 1024
	bufferBytes  = 64 << 10
)

// ErrUnknown is what a Parser returns for a line of a type that it does not know.
var ErrUnknown = errors.New("the line is of an unknown type")

// Parser turns one line into entries, and keeps the state up to date. An entry with no time gets the state's, and every
// entry gets the state's place.
type Parser func(line []byte, state *State) ([]Entry, error)

// ReadLines yields the entries of a file of JSON lines from a cursor on, and moves the cursor. It starts again if the
// file was rewritten, and leaves a half-written last line for the next time.
func ReadLines(ctx context.Context, path string, cursor *Cursor, parse Parser, yield func(Entry) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if checksumBefore(file, cursor.Offset) != cursor.Check {
		*cursor = Cursor{}
	}
	if _, err := file.Seek(cursor.Offset, io.SeekStart); err != nil {
		return err
	}

	lines := lineReader{source: bufio.NewReaderSize(file, bufferBytes)}
	for ctx.Err() == nil {
		line, length, err := lines.next()
		if errors.Is(err, io.EOF) {
			cursor.Check = checksumBefore(file, cursor.Offset)
			return nil
		}
		if err != nil {
			return err
		}
		for _, entry := range cursor.parse(line, parse) {
			if err := yield(entry); err != nil {
				return err
			}
		}
		cursor.Offset += length
	}
	return context.Cause(ctx)
}

// checksumBefore is zero at the start of a file.
func checksumBefore(file *os.File, offset int64) uint32 {
	before := make([]byte, min(offset, checkedBytes))
	read, _ := file.ReadAt(before, offset-int64(len(before))) // a file that is now shorter gives another checksum
	return crc32.ChecksumIEEE(before[:read])
}

var byteOrderMark = []byte("\uFEFF")

// parse counts a line, and returns its entries with their places, their times and their ids.
func (c *Cursor) parse(line []byte, parse Parser) []Entry {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	if len(line) == 0 {
		return nil
	}
	timeBefore := c.At
	entries, err := parse(line, &c.State)
	if len(entries) > 0 && (c.Session == "" || c.At.IsZero()) {
		err = errors.New("no line has said which session this is, and when")
	}
	c.Count(err)
	if err != nil {
		return nil
	}
	if !c.At.Equal(timeBefore) {
		c.Unnamed = 0
	}

	for i := range entries {
		entry := &entries[i]
		entry.Place = c.Place
		if entry.At.IsZero() {
			entry.At = c.At
		}
		if entry.ID == "" {
			c.Unnamed++
			entry.ID = fmt.Sprint(c.Session, c.Thread, " ", c.At.UnixNano(), " ", c.Unnamed)
		}
	}
	return entries
}

// NoteTime sets the time of the line that is being parsed, unless the line has none.
func (s *State) NoteTime(at time.Time) {
	if !at.IsZero() {
		s.At = at
	}
}
