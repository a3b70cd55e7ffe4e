package hostfile

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestATextIsOverwrittenInAFileOfUTF16(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		encode := func(text string) string {
			var encoded []byte
			for _, unit := range utf16.Encode([]rune(text)) {
				encoded = order.AppendUint16(encoded, unit)
			}
			return string(encoded)
		}
		acrossWindows := strings.Repeat("a ", leastWindow/4-3)
		for _, start := range []string{"\ufeff😀 ", "no mark ", acrossWindows} {
			got, found := rewritten(t, "copy@v1", encode(start+"hünter2-staging é"), "hünter2-staging")
			if !found.CanBeErased {
				t.Errorf("%v, %.10q: the text was not found", order, start)
			}
			if want := encode(start + "[REDACTED]***** é"); got != want {
				t.Errorf("%v, %.10q: got %q at the end, want the mark", order, start, got[len(got)-34:])
			}
		}
	}
}
