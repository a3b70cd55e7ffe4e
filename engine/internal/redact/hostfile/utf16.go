package hostfile

import (
	"context"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An agent's copy of a user's file has that file's encoding, which may be UTF-16.

const unitBytes = 2

// utf16OrderOf returns the byte order of a file that is UTF-16, or else nil. A file with no byte-order mark is told by
// the zero byte of its first character.
func utf16OrderOf(source io.ReaderAt) binary.ByteOrder {
	var first [unitBytes]byte
	if _, err := source.ReadAt(first[:], 0); err != nil {
		return nil // a later read meets the same error, unless the file is too short to hold anything
	}
	switch {
	case first == [unitBytes]byte{0xff, 0xfe}, first[0] != 0 && first[1] == 0:
		return binary.LittleEndian
	case first == [unitBytes]byte{0xfe, 0xff}, first[0] == 0 && first[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// decodeUTF16 returns a window's text as UTF-8. offsets has the place in the file of each of its bytes, and of its end.
func (w window) decodeUTF16(order binary.ByteOrder) (decoded window, offsets []int64) {
	raw := []byte(w.text)
	var text strings.Builder
	at := 0
	for at+unitBytes <= len(raw) {
		character := rune(order.Uint16(raw[at:]))
		size := unitBytes
		if utf16.IsSurrogate(character) && at+2*unitBytes <= len(raw) {
			second := rune(order.Uint16(raw[at+unitBytes:]))
			if pair := utf16.DecodeRune(character, second); pair != utf8.RuneError {
				character = pair
				size = 2 * unitBytes
			}
		}
		text.WriteRune(character)
		for len(offsets) < text.Len() {
			offsets = append(offsets, w.offset+int64(at))
		}
		at += size
	}
	return window{text: text.String()}, append(offsets, w.offset+int64(at))
}

// planUTF16 plans to overwrite a target with a mark in the file's own encoding.
func planUTF16(ctx context.Context, source io.ReaderAt, order binary.ByteOrder, target Target) (p plan, _ error) {
	var spans []span
	err := visitWindows(ctx, source, unitBytes*target.overlap(), func(w window) {
		decoded, offsets := w.decodeUTF16(order)
		for _, found := range decoded.spans(target) {
			spans = append(spans, span{start: offsets[found.start], end: offsets[found.end]})
		}
	})
	for _, s := range merged(spans) {
		mark := marking(span{end: s.length() / unitBytes}).replacement()
		encoded := make([]byte, s.length())
		for i, character := range []byte(mark) {
			order.PutUint16(encoded[unitBytes*i:], uint16(character))
		}
		p.edits = append(p.edits, edit{span: s, text: string(encoded)})
	}
	return p, err
}
