package jsonval

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// maxDigits bounds the length and the exponent of a number that is added or compared.
const maxDigits = 4096

var decimal = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?$`)

// Float returns a finite number that keeps its fraction, as in 3.0.
func Float(f float64) json.Number {
	text := string(Encode(f))
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return json.Number(text)
}

// Int returns a whole number.
func Int(n int) json.Number { return json.Number(strconv.Itoa(n)) }

// Number returns a value as a float, if it is a number that fits one.
func Number(value any) (float64, bool) {
	number, ok := value.(json.Number)
	if !ok {
		return 0, false
	}
	f, err := number.Float64()
	return f, err == nil
}

// Exact returns the number that a value is, or that a string holds. The text of its error is worded to follow
// "the value is".
func Exact(value any) (*big.Rat, error) {
	var text string
	switch value := value.(type) {
	case json.Number:
		text = string(value)
	case string:
		text = strings.TrimSpace(value)
	default:
		return nil, fmt.Errorf("%s, not a number", Describe(value))
	}
	match := decimal.FindStringSubmatch(text)
	if match == nil {
		return nil, errors.New("a string that is not a number")
	}
	exponent, _ := strconv.Atoi(match[1]) // an exponent that is too long reads as the largest int
	if len(text) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return nil, fmt.Errorf("a number of more than %d digits", maxDigits)
	}
	number, _ := new(big.Rat).SetString(text) // the pattern admits only what it reads
	return number, nil
}

// Add returns the sum of two numbers, of which the first may be null. A sum is a float, as in agent-graph-mcp,
// except that a whole number which no float holds stays exact. Its error is worded as that of Exact.
func Add(a, b any) (json.Number, error) {
	if a == nil {
		a = Int(0)
	}
	x, err := Exact(a)
	if err != nil {
		return "", err
	}
	y, err := Exact(b)
	if err != nil {
		return "", err
	}

	const floatBits = 53
	if sum := new(big.Rat).Add(x, y); sum.IsInt() && sum.Num().BitLen() > floatBits {
		return json.Number(sum.Num().String()), nil
	}
	first, _ := x.Float64()
	second, _ := y.Float64()
	if math.Abs(first) >= 1<<floatBits || math.Abs(second) >= 1<<floatBits {
		return addExactly(x, y), nil
	}
	return Float(first + second), nil
}

// addExactly adds numbers that are too large for a float, and whose sum is small or has a fraction.
func addExactly(x, y *big.Rat) json.Number {
	sum := new(big.Rat).Add(x, y)
	digits, _ := sum.FloatPrec() // both are decimals, so the sum has finitely many digits
	return json.Number(sum.FloatString(max(digits, 1)))
}

// SameNumber compares by value: 3 equals 3.0.
func SameNumber(a, b any) bool {
	x, err := Exact(a)
	if err != nil {
		return false
	}
	y, err := Exact(b)
	return err == nil && x.Cmp(y) == 0
}

// Matches is Equal, except that a string which holds a number equals that number.
func Matches(a, b any) bool {
	_, aIsNumber := a.(json.Number)
	_, bIsNumber := b.(json.Number)
	return Equal(a, b) || (aIsNumber != bIsNumber && SameNumber(a, b))
}
