package sandbox

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// maxSafeInteger is the last of the integers that a JavaScript number tells apart.
const maxSafeInteger = 1<<53 - 1

// longNumber matches a word of 16 digits or more, with all that makes it a name, a fraction or a BigInt.
var longNumber = regexp.MustCompile(`[\w$.]*\d[\d_]{15}[\w$.]*`)

func isUnsafeInteger(word string) bool {
	digits := strings.ReplaceAll(strings.TrimPrefix(word, "-"), "_", "")
	if strings.HasPrefix(word, "_") || digits == "" || strings.Trim(digits, "0123456789") != "" {
		return false
	}
	value, err := strconv.ParseUint(digits, 10, 64)
	return err != nil || value > maxSafeInteger
}

// lineOfRoundedLiteral returns the line of an integer literal that JavaScript would round, or 0.
// It spoils each such word, which only matters to the compiler if the word is not in a string or a comment.
func lineOfRoundedLiteral(program string) int {
	spoiled := longNumber.ReplaceAllStringFunc(program, func(word string) string {
		if isUnsafeInteger(word) {
			return word + "z"
		}
		return word
	})
	if spoiled == program {
		return 0
	}
	errors := esbuild.Transform(spoiled, esbuild.TransformOptions{Loader: esbuild.LoaderTS}).Errors
	if len(errors) == 0 || errors[0].Location == nil {
		return 0
	}
	return errors[0].Location.Line
}

// HoldsUnsafeInteger reports whether JSON has an integer that a plain JavaScript parser would round.
func HoldsUnsafeInteger(value json.RawMessage) bool {
	decoder := json.NewDecoder(strings.NewReader(string(value)))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		if number, isNumber := token.(json.Number); isNumber && isUnsafeInteger(number.String()) {
			return true
		}
	}
}
