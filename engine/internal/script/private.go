package script

import (
	"encoding/json"
	"regexp"

	"mimir/engine/api"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const privateNotice = "A private span was taken out of the script, which ran with " + secret.Mark + " in its place."

// privateCode is a private tag that has a comment to itself, and so marks the code that follows.
var privateCode = regexp.MustCompile(`(?im)(?://|/\*+)[ \t]*<private>[ \t]*(?:\*/|\r?$)`)

// withoutPrivate returns the source that is run and stored. A script that saw a private text could print it,
// return it or save it without its tags. One that would lose whole statements is refused.
func withoutPrivate(source string) (string, error) {
	if privateCode.MatchString(source) {
		return "", op.Errorf(api.CodeScriptInvalid, "the script marks some of its code as private, "+
			"and a private span is neither run nor stored; remove that code, or its tags")
	}
	return secret.WithoutPrivate(source), nil
}

// checkNumbers deals with a result whose number cannot be stored as it is. A step fails, since its run would go on
// with another value. Any other caller is told.
func (e *execution) checkNumbers(result json.RawMessage) error {
	if !e.runner.Filter.MayChange(string(result)) {
		return nil
	}
	value, _ := jsonval.Decode(result) // the sandbox gives valid JSON
	err := e.runner.Filter.CheckNumbers("the result", value)
	if err == nil {
		return nil
	}
	if e.asked.RunID != "" {
		return op.Errorf(api.CodeScriptFailed, "%v", err)
	}
	e.addNotice("A number in the result holds digits that the operator has redacted, and is stored with " +
		secret.Mark + " in their place.")
	return nil
}
