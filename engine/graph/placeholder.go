package graph

import (
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"
)

// InputName is the placeholder for a node's own input.
const InputName = "input"

// maxNameLetters is not a part of plainName, since compiling it there would add 2 ms to the start of each hook.
const maxNameLetters = 256

var (
	braces = regexp.MustCompile(`(\\?)(?:\{\{([^{}\n]+)\}\}|\{([^{}\n]+)\})`)
	// plainName is what counts as a placeholder whether or not the state has it. It leaves out JSON, code and {1,3}.
	plainName = regexp.MustCompile(`^[\p{L}_](?:[\p{L}\p{M}\p{N}_.-]*[\p{L}\p{M}\p{N}_])?$`)
)

// Piece is a part of a template.
type Piece struct {
	// Text is the piece as literal text, which is used if the piece is not filled.
	Text string
	// Name is the text between the braces, if the piece has braces.
	Name string
	// IsPlaceholder says that the piece must be filled. Other braces are filled only if the state has such a key.
	IsPlaceholder bool
}

// Pieces splits a template. {name} and {{name}} are placeholders, and a backslash before either makes it text.
func Pieces(template string) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for template != "" {
			match := braces.FindStringSubmatchIndex(template)
			if match == nil {
				yield(Piece{Text: template})
				return
			}
			if match[0] > 0 && !yield(Piece{Text: template[:match[0]]}) {
				return
			}
			if !yield(pieceOf(template, match)) {
				return
			}
			template = template[match[1]:]
		}
	}
}

// pieceOf converts a match of braces. Its groups are the backslash, the name in {{name}} and the name in {name}.
func pieceOf(template string, match []int) Piece {
	piece := Piece{Text: template[match[0]:match[1]]}
	if isDouble := match[4] >= 0; isDouble {
		piece.Name = strings.TrimSpace(template[match[4]:match[5]])
	} else {
		piece.Name = template[match[6]:match[7]]
	}
	piece.IsPlaceholder = utf8.RuneCountInString(piece.Name) <= maxNameLetters && plainName.MatchString(piece.Name)

	isEscaped := match[3] > match[2]
	switch {
	case isEscaped && piece.IsPlaceholder:
		return Piece{Text: piece.Text[1:]}
	case isEscaped:
		return Piece{Text: piece.Text}
	default:
		return piece
	}
}

// KeyOf returns the key, or the dotted path, that a placeholder reads in a node whose input is at inputKey.
func KeyOf(name, inputKey string) string {
	if rest, isInput := strings.CutPrefix(name, InputName); isInput && (rest == "" || rest[0] == '.') {
		return inputKey + rest
	}
	return name
}

// Prefixes yields a dotted path, and then each shorter path that it starts with.
func Prefixes(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
			if !yield(path[:end]) {
				return
			}
		}
	}
}
