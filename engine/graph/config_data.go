package graph

import (
	"slices"

	"mimir/engine/jsonval"
)

// Transform is the settings of a node that edits the state.
type Transform struct{ Operations []Operation }

// Operation is one edit of a Transform.
type Operation struct {
	Verb     Verb
	Path     string // the key that it writes
	Value    any
	From     string
	Keys     []string
	Template string
}

// Verb is what an Operation does.
type Verb string

// The verbs of a transform.
const (
	VerbSet       Verb = "set"
	VerbCopy      Verb = "copy"
	VerbDelete    Verb = "delete"
	VerbIncrement Verb = "increment"
	VerbAppend    Verb = "append"
	VerbMerge     Verb = "merge"
	VerbSelect    Verb = "select"
	VerbCompare   Verb = "compare"
	VerbFormat    Verb = "format"
)

func (v *Vertex) readTransform(config field) *Transform {
	config.object("retry", "operations")
	return &Transform{Operations: list(config.need("operations"), 1, v.readOperation)}
}

func (v *Vertex) readOperation(f field) Operation {
	if !f.object("op", "path", "value", "from", "values", "template") {
		return Operation{}
	}
	o := Operation{
		Verb: oneOf(f.need("op"), VerbSet, VerbCopy, VerbDelete, VerbIncrement, VerbAppend, VerbMerge, "merge_object",
			VerbSelect, VerbCompare, VerbFormat),
		Path:  v.write(f.need("path"), ""),
		Value: f.get("value").value,
	}
	readKey := func(f field) string { return v.readIfPresent(f, "") }
	switch o.Verb {
	case VerbCopy:
		o.From = v.read(f.need("from"), "")
	case VerbIncrement:
		if o.Value == nil {
			o.Value = jsonval.Int(1)
		}
		if _, err := jsonval.Exact(o.Value); err != nil {
			f.get("value").refuse("cannot be added: it is %v", err)
		}
	case VerbMerge, "merge_object":
		o.Verb = VerbMerge
		as(f.need("value"), map[string]any{})
	case VerbSelect:
		o.Keys = list(f.get("values"), 0, readKey)
	case VerbFormat:
		o.Keys = list(f.get("values"), 0, readKey)
		o.Template = f.need("template").text("")
		first := len(v.reads)
		v.readPlaceholders(f.get("template"), o.Template)
		for i := first; i < len(v.reads); i++ { // a key named input is that key, once it is listed
			v.reads[i].isPlaceholder = v.reads[i].key != InputName || !slices.Contains(o.Keys, InputName)
		}
	}
	if o.Path != "" {
		_, setsList := o.Value.([]any)
		mayBeList := o.Verb == VerbCopy || o.Verb == VerbAppend || o.Verb == VerbSet && setsList
		v.writes[len(v.writes)-1].isNoList = !mayBeList
	}
	if o.Path != "" && (o.Verb == VerbIncrement || o.Verb == VerbAppend || o.Verb == VerbMerge) {
		v.writes[len(v.writes)-1].shared = true // each delta counts once, whoever else writes
	}
	return o
}

// Join is the settings of a node that combines several keys into one.
type Join struct {
	Mode   JoinMode
	Inputs []string
	Output string

	Required       int // JoinQuorum
	IdentityPath   string
	ScopePath      string // JoinContradictions, as are the next three
	ClaimPath      string
	TimePath       string
	Strict         bool
	DissentPath    string
	RequiredFields []string // JoinProof
}

// JoinMode is how a Join combines its inputs.
type JoinMode string

// The modes of a join.
const (
	JoinArray          JoinMode = "collect_array"
	JoinObject         JoinMode = "collect_object"
	JoinMerge          JoinMode = "merge_objects"
	JoinFirst          JoinMode = "first_non_null"
	JoinAllSuccess     JoinMode = "all_success"
	JoinQuorum         JoinMode = "quorum"
	JoinDedupe         JoinMode = "dedupe_by_identity"
	JoinContradictions JoinMode = "contradiction_matrix"
	JoinMinority       JoinMode = "minority_report"
	JoinProof          JoinMode = "proof_carrying_join"
)

func (v *Vertex) readJoin(config field) *Join {
	config.object("retry", "inputs", "output", "mode", "required", "identity_path", "scope_path", "claim_path",
		"time_path", "strict", "dissent_path", "required_fields")
	join := &Join{
		Mode: oneOf(config.get("mode"), JoinArray, JoinObject, JoinMerge, JoinFirst, JoinAllSuccess, JoinQuorum,
			JoinDedupe, JoinContradictions, JoinMinority, JoinProof),
		Output:         v.write(config.need("output"), ""),
		Required:       config.get("required").integer(1, 0, maxNodes),
		IdentityPath:   config.get("identity_path").key(""),
		ScopePath:      config.get("scope_path").key("scope"),
		ClaimPath:      config.get("claim_path").key("claim"),
		TimePath:       config.get("time_path").key("time"),
		Strict:         config.get("strict").flag(),
		DissentPath:    config.get("dissent_path").key("dissent"),
		RequiredFields: []string{"evidence", "checks", "receipt"},
	}
	readInput := v.read
	if join.Mode == JoinFirst { // whose point is that some are absent
		readInput = v.readIfPresent
	}
	join.Inputs = list(config.need("inputs"), 0, func(f field) string { return readInput(f, "") })
	if f := config.get("required_fields"); f.given() {
		join.RequiredFields = list(f, 0, func(f field) string { return f.key("") })
	}
	return join
}
