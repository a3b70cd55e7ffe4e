package run

import (
	"encoding/json"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// entryKind names a line of the log. The names and the JSON of facts and text
// are a stored format.
type entryKind string

const (
	entryStart      entryKind = "start"      // an attempt begins
	entryCall       entryKind = "call"       // a model is about to be called
	entryInvoke     entryKind = "invoke"     // an operation is about to be called
	entryAmend      entryKind = "amend"      // the operator edited what a step of a fork works with
	entryMemo       entryKind = "memo"       // a result inside a step, never worked out again
	entryNest       entryKind = "nest"       // a subgraph, or an item of a map, begins
	entryPart       entryKind = "part"       // a part of a step begins
	entryAct        entryKind = "act"        // a part is about to have a side effect
	entryDone       entryKind = "done"       // a part's outcome
	entrySpend      entryKind = "spend"      // what a long turn has used so far
	entryBase       entryKind = "base"       // the files that the run's worktrees start from
	entryFiles      entryKind = "files"      // the files that a step began with and left, or the worktree that was picked
	entryRetry      entryKind = "retry"      // an attempt failed and another follows
	entryFinish     entryKind = "finish"     // a step's outcome, writes and routes
	entryHold       entryKind = "hold"       // no step starts from here on
	entryCheckpoint entryKind = "checkpoint" // a held run has no step at work any more
	entryGuard      entryKind = "guard"      // an approval of the checkpoint was asked for
	entryRelease    entryKind = "release"    // steps start again
	entrySuspend    entryKind = "suspend"    // the owner stopped in good order
	entryRecover    entryKind = "recover"    // another owner took the run over
	entryEnd        entryKind = "end"
)

// entry is one line of the log. Once it is logged, its text is never nil.
type entry struct {
	kind entryKind
	step string
	at   time.Time
	facts
	text *text
}

// facts is the structure of an entry. It holds nothing that a person or a model
// wrote, so a log replays the same after its text is redacted.
type facts struct {
	ClockMS int64 `json:"clock_ms,omitempty"`
	api.Usage
	receipt.References
	WaitedMS  int64           `json:"waited_ms,omitempty"`
	Routes    []string        `json:"routes,omitempty"`
	Code      string          `json:"code,omitempty"`
	Tolerated bool            `json:"tolerated,omitempty"` // the step failed and the run went on
	Resumed   bool            `json:"resumed,omitempty"`   // the attempt had been cut off
	Key       string          `json:"key,omitempty"`
	Part      api.PartKind    `json:"part,omitempty"`
	Name      string          `json:"name,omitempty"`  // of a part
	Items     int             `json:"items,omitempty"` // of the map that an item belongs to
	Call      string          `json:"call,omitempty"`  // that lifted a hold
	Hold      store.Hold      `json:"hold,omitempty"`
	Status    store.RunStatus `json:"status,omitempty"`
	Endpoint  string          `json:"endpoint,omitempty"` // that the operator let the run go on with
	Budget    string          `json:"budget,omitempty"`
	Failures  int             `json:"failures,omitempty"` // in the runs that a step waited for
	Limits    *callerLimits   `json:"limits,omitempty"`   // of whoever lifted a hold
	Files     *api.StepFiles  `json:"files,omitempty"`
	Pick      *Pick           `json:"pick,omitempty"`
	Seen      *SeenFile       `json:"seen,omitempty"`
	Restored  bool            `json:"restored,omitempty"`
	OfScript  bool            `json:"of_script,omitempty"` // a script makes the call of an "act" entry
	// CallDigest is the Effect.Digest of an "act" entry.
	CallDigest string `json:"call_digest,omitempty"`
}

// text is the part of an entry that is stored as a payload.
type text struct {
	receipt.Citations
	System    string        `json:"system,omitempty"`
	Prompt    string        `json:"prompt,omitempty"`
	Writes    []write       `json:"writes,omitempty"`
	Value     jsonval.Value `json:"value,omitzero"`
	Carryover jsonval.Value `json:"carryover,omitzero"`
	Reasoning string        `json:"reasoning,omitempty"`
	Partial   string        `json:"partial,omitempty"` // a reply that was not accepted, or a part's text
	Message   string        `json:"message,omitempty"`

	// A heavy text may be dropped once it has a location on disk. All fields but Citations and Message must then be
	// read through cache.load.
	location      logLocation
	dropped       bool
	bytes, memory int
}

// noText is shared by all the entries that have no text. It is never changed.
var noText = &text{}

// textOf returns a text that holds only a value.
func textOf(value any) *text { return &text{Value: jsonval.Value{Any: value}} }

// EntryLayout is the layout of an entry's payload.
var EntryLayout = jsonval.LayoutOf[text]()

func (e *entry) failure() *op.Error {
	if e.Code == "" {
		return nil
	}
	return &op.Error{Code: e.Code, Message: e.text.Message}
}

// measure notes roughly how many bytes the text takes on disk and in memory.
func (t *text) measure() {
	t.bytes = len(t.System) + len(t.Prompt) + len(t.Reasoning) + len(t.Partial)
	t.memory = t.bytes
	add := func(size jsonval.Size) {
		t.bytes += size.Bytes
		t.memory += size.Memory
	}
	if t.Value.Any != nil {
		add(measure(t.Value.Any))
	}
	if t.Carryover.Any != nil {
		add(measure(t.Carryover.Any))
	}
	for i, w := range t.Writes {
		if w.size.Bytes == 0 {
			t.Writes[i].size = measure(w.Value.Any)
		}
		add(t.Writes[i].size)
	}
}

// encode returns the entry as it is stored, less any private span or redacted text.
func (e *entry) encode(seq int, filter *secret.Filter) store.Entry {
	stored := store.Entry{
		Seq:   seq,
		Kind:  string(e.kind),
		Step:  e.step,
		At:    e.at,
		Facts: string(jsonval.Encode(&e.facts)),
	}
	if e.text != noText {
		if payload := e.text.encode(); payload != "{}" {
			stored.Payload = store.NewText(filter.FilterRelayedJSON(payload, EntryLayout))
		}
	}
	return stored
}

// encode returns the text as JSON. Its values may have many megabytes, so they go straight into a buffer of the
// right size, which encoding/json would grow and then copy.
func (t *text) encode() string {
	head := t.encodeAllButValues()

	var out strings.Builder
	const framing = 64
	out.Grow(len(head) + t.bytes - len(t.System) - len(t.Prompt) + framing*(1+len(t.Writes)))
	out.Write(head[:len(head)-len("}")])
	member := func(name string) {
		if out.Len() > len("{") {
			out.WriteByte(',')
		}
		out.WriteString(`"` + name + `":`)
	}
	if t.Value.Any != nil {
		member("value")
		jsonval.EncodeTo(&out, t.Value.Any)
	}
	if len(t.Writes) > 0 {
		member("writes")
		encodeWrites(&out, t.Writes)
	}
	out.WriteByte('}')
	return out.String()
}

func (t *text) encodeAllButValues() []byte {
	hasOnlyValues := t.Version == "" && t.Witnesses == nil && t.Carryover.Any == nil &&
		len(t.System)+len(t.Prompt)+len(t.Reasoning)+len(t.Partial)+len(t.Message) == 0
	if hasOnlyValues { // as after most steps that call no model
		return []byte("{}")
	}
	rest := *t
	rest.Writes = nil
	rest.Value = jsonval.Value{}
	return jsonval.Encode(rest)
}

func encodeWrites(out *strings.Builder, writes []write) {
	separator := "["
	for _, w := range writes {
		out.WriteString(separator + `{"op":"` + string(w.Verb) + `","key":`)
		jsonval.EncodeTo(out, w.Key)
		if w.Alias != "" {
			out.WriteString(`,"alias":`)
			jsonval.EncodeTo(out, w.Alias)
		}
		out.WriteString(`,"value":`)
		jsonval.EncodeTo(out, w.Value.Any)
		out.WriteByte('}')
		separator = ","
	}
	out.WriteByte(']')
}

func decodeEntry(stored store.Entry) (entry, error) {
	e := entry{kind: entryKind(stored.Kind), step: stored.Step, at: stored.At, text: noText}
	err := json.Unmarshal([]byte(stored.Facts), &e.facts)
	if err == nil && stored.Payload.Body != "" {
		e.text, err = decodeText(stored.Payload.Body)
	}
	return e, err
}

func decodeText(payload string) (*text, error) {
	t := &text{}
	err := json.Unmarshal([]byte(payload), t)
	t.measure()
	return t, err
}
