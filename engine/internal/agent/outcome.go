package agent

import (
	"cmp"
	"encoding/json"
	"strings"

	"mimir/engine/fit"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// maxNoteLength bounds the note that the run's tree shows beside a call.
const maxNoteLength = 200

// outcomeOf words a call that succeeded. Its value is true if something may have changed.
func outcomeOf(text string, mayHaveChanged bool) run.Outcome {
	outcome := run.Outcome{Text: cmp.Or(text, "It returned nothing.")}
	if mayHaveChanged {
		outcome.Value = true
	}
	return outcome
}

// failedOutcome words a call that failed, after any text that it returned.
func failedOutcome(text string, failure error) run.Outcome {
	return run.Outcome{
		Text:   strings.TrimSpace(text + "\nError: " + failure.Error()),
		Failed: true,
		Note:   textual.Shorten(failure.Error(), maxNoteLength),
	}
}

// fittedFailure is failedOutcome for an error that may be too long for a model.
func fittedFailure(call fit.Call, failure error) run.Outcome {
	outcome := failedOutcome("", failure)
	if len(outcome.Text) > fit.MaxBytes {
		outcome.Text = call.Fit(op.AsError(failure, op.CodeInternal)).Text
	}
	return outcome
}

// effect is the value of a call's outcome, if the call was about one file. Its JSON is a stored format.
type effect struct {
	Changed bool        `json:"changed,omitempty"`
	Seen    *files.Seen `json:"seen,omitempty"`
}

func effectOf(outcome run.Outcome) effect {
	if changed, isBool := outcome.Value.(bool); isBool {
		return effect{Changed: changed}
	}
	var stored effect
	_ = json.Unmarshal(jsonval.Encode(outcome.Value), &stored) // a value that was redacted leaves the file unread
	return stored
}
