package transcript

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
)

const (
	// wholeLineBytes is the length up to which a line is read as it is. In a longer one, long strings lose their middles.
	wholeLineBytes = 2 << 20
	// stringEndBytes is how much of each end of such a string is kept, at least.
	stringEndBytes = 128 << 10
	// maxLineBytes is the length past which a line is given up although its strings were shortened.
	maxLineBytes = 8 << 20
)

// lineReader reads lines of any length in bounded memory.
type lineReader struct {
	source *bufio.Reader
	line   []byte
}

// next returns a line, which is valid until the next call, and how many bytes of the file it took. It returns io.EOF
// instead of a last line that is still being written. A line that is too long comes back as something that is not JSON.
func (r *lineReader) next() (line []byte, length int64, _ error) {
	r.line = r.line[:0]
	var long *shortener
	for {
		piece, err := r.source.ReadSlice('\n')
		length += int64(len(piece))
		if long == nil && length > wholeLineBytes {
			long = &shortener{}
			long.write(r.line)
		}
		if long == nil {
			r.line = append(r.line, piece...)
			line = r.line
		} else {
			long.write(piece)
			line = long.kept
		}

		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && json.Valid(line): // only its line break is missing
			return line, length, nil
		default:
			return line, length, err
		}
	}
}

// shortener copies a line of JSON, and leaves out the middle of each long string.
type shortener struct {
	kept []byte

	isInString bool
	// escapeLeft counts the bytes that are left of an escape, which must not be cut. It is -1 just after a backslash.
	escapeLeft int
	// stringStart is where in kept the current string began. Once its start has been kept, its bytes go to latest, and
	// each time that is full they replace earlier.
	stringStart     int
	earlier, latest []byte
	hasLostBytes    bool
}

func (s *shortener) write(piece []byte) {
	for _, b := range piece {
		switch {
		case len(s.kept) > maxLineBytes:
			return
		case s.isInString && (b != '"' || s.escapeLeft != 0):
			s.writeInString(b)
		case s.isInString:
			s.endString()
		default:
			s.kept = append(s.kept, b)
			s.isInString = b == '"'
			s.stringStart = len(s.kept)
		}
	}
}

func (s *shortener) writeInString(b byte) {
	mayCutHere := s.escapeLeft == 0
	switch {
	case len(s.latest) == 0 && (len(s.kept)-s.stringStart < stringEndBytes || !mayCutHere):
		s.kept = append(s.kept, b)
	case len(s.latest) >= stringEndBytes && mayCutHere:
		s.hasLostBytes = len(s.earlier) > 0
		s.earlier = append(s.earlier[:0], s.latest...)
		s.latest = append(s.latest[:0], b)
	default:
		s.latest = append(s.latest, b)
	}

	switch {
	case s.escapeLeft == -1 && b == 'u':
		s.escapeLeft = len("0000")
	case s.escapeLeft == -1:
		s.escapeLeft = 0
	case s.escapeLeft > 0:
		s.escapeLeft--
	case b == '\\':
		s.escapeLeft = -1
	}
}

func (s *shortener) endString() {
	if s.hasLostBytes {
		s.kept = append(s.kept, `\n[…]\n`...)
	}
	s.kept = append(s.kept, s.earlier...)
	s.kept = append(s.kept, s.latest...)
	s.kept = append(s.kept, '"')
	s.earlier = s.earlier[:0]
	s.latest = s.latest[:0]
	s.hasLostBytes = false
	s.isInString = false
}
