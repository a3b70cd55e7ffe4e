package secret

import (
	"encoding/json"
	"fmt"
	"slices"
)

const allowAgain = "the operator can allow it with `mimir-tui memory redact TEXT --yes --allow-again`"

// CheckName refuses a name, such as an id, that contains a redacted text and cannot be stored with a Mark in it.
func (f *Filter) CheckName(what, name string) error {
	if len(f.redactedSpans(name)) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds a text that was redacted, and cannot be stored; choose another, or %s", what, allowAgain)
}

// CheckNumbers refuses a value in which the filter would turn a number into text.
func (f *Filter) CheckNumbers(what string, value any) error {
	if !f.changesNumber(value) {
		return nil
	}
	return fmt.Errorf("a number in %s holds digits that were redacted, and cannot be stored; %s", what, allowAgain)
}

func (f *Filter) changesNumber(value any) bool {
	if len(f.redacted()) == 0 {
		return false
	}
	switch value := value.(type) {
	case json.Number:
		return len(f.redactedSpans(string(value))) > 0
	case []any:
		return slices.ContainsFunc(value, f.changesNumber)
	case map[string]any:
		for _, member := range value {
			if f.changesNumber(member) {
				return true
			}
		}
	}
	return false
}
