package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// The operations of code mode.
var (
	StartScript = changes[RunScriptRequest, Script]("script_start",
		"Start a script, a template, or an earlier script again.")
	WatchScript = reads[Watch, ScriptDetail]("script_watch",
		"Wait until an execution differs from the revision seen, and return it with its calls and output.")
	CancelScript        = changes[Ref, op.None]("script_cancel", "End an execution now, and undo its writes.")
	ListScripts         = reads[Limit, Scripts]("script_list", "List the newest executions, with the totals of all.")
	ListScriptTemplates = reads[op.None, ScriptTemplates]("script_template_list", "List the script templates.")
	SaveScriptTemplate  = changes[ScriptTemplate, op.None]("script_template_save",
		"Save a script as a template. An empty source removes the template.")
	GetCodeMode = reads[op.None, CodeMode]("script_status",
		"Say where scripts run and how they are checked, and declare their functions.")
)

// Script is one execution of a script.
type Script = store.Script

// ScriptStatus is the state of an execution.
type ScriptStatus = store.ScriptStatus

// ScriptTotals sums up all executions.
type ScriptTotals = store.ScriptTotals

// The statuses of a Script.
const (
	ScriptRunning   = store.ScriptRunning
	ScriptCompleted = store.ScriptCompleted
	ScriptFailed    = store.ScriptFailed
)

// RunScriptRequest says what to run: a source, a template, or an execution to replay. A replay may be given another
// source or input.
type RunScriptRequest struct {
	Source   string `json:"source,omitempty"`
	Template string `json:"template,omitempty"`
	Replay   string `json:"replay,omitempty"`
	Input    string `json:"input,omitempty"` // as JSON
}

// Scripts is a list of executions, newest first.
type Scripts struct {
	Scripts []Script     `json:"scripts"`
	Totals  ScriptTotals `json:"totals"`
}

// ScriptRequest is what an execution was started with. Its JSON is a stored format.
type ScriptRequest = store.ScriptRequest

// ScriptTrace is what an execution did. Its JSON is a stored format.
type ScriptTrace struct {
	Checked Checked         `json:"checked,omitempty" layout:"structure"`
	Calls   []ScriptCall    `json:"calls"`
	Logs    []LogLine       `json:"logs"`
	Value   json.RawMessage `json:"value,omitempty"`
	Message string          `json:"message,omitempty"` // why it failed
	Notice  string          `json:"notice,omitempty"`
	// Undone counts the records, links and locks that were put back after a failure, and NotUndone names what stays.
	Undone    int      `json:"undone,omitempty"`
	NotUndone []string `json:"not_undone,omitempty"`
}

// ScriptDetail is an execution with what it has done so far.
type ScriptDetail struct {
	Script
	ScriptTrace
	Revision int64 `json:"revision"`
}

// ScriptCall is one call of a Mimir function. A long argument or result is kept as a string of its start.
type ScriptCall struct {
	Function  string          `json:"function"`
	Line      int             `json:"line,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
	Value     json.RawMessage `json:"value,omitempty"`
	Error     string          `json:"error,omitempty"`
	TookMS    int64           `json:"took_ms"`
	// Printed counts the lines of output that came before the call.
	Printed int `json:"printed,omitempty"`
}

// LogLine is the output of one call of the script's console.
type LogLine struct {
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Checked says how a script was checked before it ran.
type Checked string

// The checks.
const (
	CheckedTypes  Checked = "types"
	CheckedSyntax Checked = "syntax"
	CheckerFailed Checked = "syntax_tsc_failed"
	CheckedByPctx Checked = "pctx"
)

var checkSentences = map[Checked]string{
	CheckedTypes:  "Its types were checked.",
	CheckedSyntax: "Its syntax and functions were checked, but not its types: tsc was not found.",
	CheckerFailed: "Its syntax and functions were checked, but not its types: tsc did not finish.",
	CheckedByPctx: "pctx checked and ran it, so its calls are not recorded and no write is undone.",
}

// Sentence describes the check in a sentence.
func (c Checked) Sentence() string { return checkSentences[c] }

// DescribeRollback says what became of the writes of a script that failed.
func (t ScriptTrace) DescribeRollback() string {
	var sentences []string
	if t.Undone > 0 {
		sentences = append(sentences, fmt.Sprintf("Its changes to memory were undone (%d).", t.Undone))
	}
	if len(t.NotUndone) > 0 {
		sentences = append(sentences, "Not undone: "+strings.Join(t.NotUndone, "; ")+".")
	}
	return strings.Join(sentences, " ")
}

// Output returns the lines that the script printed as errors, or if wantErrors is false the other lines.
func (t ScriptTrace) Output(wantErrors bool) string {
	var lines []string
	for _, line := range t.Logs {
		if line.IsError == wantErrors {
			lines = append(lines, line.Text)
		}
	}
	return strings.Join(lines, "\n")
}

// ScriptTemplate is a script that is stored under a name.
type ScriptTemplate struct {
	Name    string `json:"name"`
	Source  string `json:"source,omitempty"`
	BuiltIn bool   `json:"built_in,omitempty"`
}

// ScriptTemplates is every template, by name.
type ScriptTemplates struct {
	Templates []ScriptTemplate `json:"templates"`
}

// Headline returns the first line of a script that says something, without the marks of a comment.
func Headline(source string) string {
	for line := range strings.Lines(source) {
		line = strings.Trim(line, "/* \t\r\n")
		if line != "" && !strings.HasSuffix(line, "run() {") {
			return textual.Shorten(line, 160)
		}
	}
	return ""
}

// CodeMode is how scripts run.
type CodeMode struct {
	Enabled bool   `json:"enabled"`
	Checker string `json:"tsc,omitempty"`
	// Pctx is the address of the pctx server, if one is set. PctxProblem says why it does not answer.
	Pctx        string `json:"pctx,omitempty"`
	PctxProblem string `json:"pctx_problem,omitempty"`
	Types       string `json:"types"`
}

// Indented indents JSON, and keeps its members in their order.
func Indented(value json.RawMessage) string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, value, "", "  ") // it is JSON, or nothing
	return indented.String()
}
