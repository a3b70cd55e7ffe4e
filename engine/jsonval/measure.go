package jsonval

import (
	"encoding/json"
	"fmt"
	"iter"
)

// MaxBytes bounds a spec, an input, a prompt, a reply, and one value in the state of a run.
const MaxBytes = 4 << 20

// MaxDepth is how deep arrays and objects may nest in a value. JSON readers give up at some depth, so a value
// that is deeper than their limit could be stored and never read.
const MaxDepth = 512

// ErrTooDeep says that a value is nested deeper than MaxDepth.
var ErrTooDeep = fmt.Errorf("its arrays and objects are nested more than %d deep", MaxDepth)

// Size is what a value costs.
type Size struct {
	Bytes  int // as JSON
	Memory int // roughly, once it is decoded
	Depth  int
}

// What Go needs for each kind of value beside its contents, in bytes.
const (
	scalarMemory = 32
	arrayMemory  = 40
	objectMemory = 320
)

// Measure returns the size of a value. It stops once the bytes pass a limit, since a value that shares its parts
// can be far larger as JSON than in memory.
func Measure(value any, limit int) Size {
	var size Size
	size.add(value, 0, limit)
	return size
}

func (s *Size) add(value any, depth, limit int) {
	switch value := value.(type) {
	case string:
		s.addText(value)
	case json.Number:
		s.Bytes += len(value)
		s.Memory += scalarMemory + len(value)
	case []any:
		s.addContainer(depth, arrayMemory)
		for i := 0; i < len(value) && s.Bytes <= limit; i++ {
			s.Bytes++
			s.add(value[i], depth+1, limit)
		}
	case map[string]any:
		s.addContainer(depth, objectMemory)
		for name, member := range value {
			if s.Bytes > limit {
				return
			}
			s.Bytes += len(":,")
			s.addText(name)
			s.add(member, depth+1, limit)
		}
	default:
		s.Bytes += len("null")
		s.Memory += scalarMemory / 2
	}
}

// addContainer counts an array or an object, without its contents.
func (s *Size) addContainer(depth, memory int) {
	s.Bytes++
	s.Memory += memory
	s.Depth = max(s.Depth, depth+1)
}

func (s *Size) addText(text string) {
	s.Bytes += len(text) + len(`""`)
	s.Memory += scalarMemory + len(text)
	for i := range len(text) {
		s.Bytes += int(escapeBytes[text[i]])
	}
}

// escapeBytes holds, for each byte of a string, how many bytes its JSON escape adds.
var escapeBytes = func() (extra [256]uint8) {
	for control := range ' ' {
		extra[control] = uint8(len(`u0000`))
	}
	for _, letter := range "\n\r\t\"\\" {
		extra[letter] = 1
	}
	return extra
}()

// MeasureMember returns what a member adds to the size of an object.
func MeasureMember(name string, member any, limit int) Size {
	size := Measure(member, limit)
	size.Bytes += len(":,")
	size.addText(name)
	return size
}

// outsideStrings yields the bytes of a JSON text that are no part of a string.
func outsideStrings[Text ~string | ~[]byte](text Text) iter.Seq[byte] {
	return func(yield func(byte) bool) {
		inString := false
		for i := 0; i < len(text); i++ {
			b := text[i]
			switch {
			case inString && b == '\\':
				i++
			case b == '"':
				inString = !inString
			case !inString:
				if !yield(b) {
					return
				}
			}
		}
	}
}

// IsTooDeep reports whether a text starts as JSON that is nested deeper than MaxDepth. It decodes nothing.
func IsTooDeep[Text ~string | ~[]byte](text Text) bool {
	depth := 0
	for b := range outsideStrings(text) {
		switch {
		case b <= ' ':
		case b == '[' || b == '{':
			depth++
		case b == ']' || b == '}':
			depth--
		case depth == 0:
			return false // it is a number, or no JSON at all
		}
		if depth > MaxDepth {
			return true
		}
	}
	return false
}

// MemoryOfJSON returns roughly how much memory a JSON text takes once it is decoded. It decodes nothing.
func MemoryOfJSON(text []byte) int {
	memory := len(text)
	for b := range outsideStrings(text) {
		switch b {
		case '{':
			memory += objectMemory
		case '[':
			memory += arrayMemory
		case ',', ':':
			memory += scalarMemory
		}
	}
	return memory
}
