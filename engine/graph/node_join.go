package graph

// Join is the settings of a node that combines several keys into one.
type Join struct {
	Mode   JoinMode
	Inputs []string
	Output string

	Required       int    // JoinQuorum
	IdentityPath   string // JoinDedupe
	ScopePath      string // JoinContradictions, as are the next three
	ClaimPath      string
	TimePath       string
	Strict         bool
	DissentPath    string   // JoinMinority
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

var joinModes = []JoinMode{
	JoinArray, JoinObject, JoinMerge, JoinFirst, JoinAllSuccess, JoinQuorum, JoinDedupe, JoinContradictions,
	JoinMinority, JoinProof,
}

func (v *Vertex) readJoin(config field) *Join {
	config.object("retry", "inputs", "output", "mode", "required", "identity_path", "scope_path", "claim_path",
		"time_path", "strict", "dissent_path", "required_fields")
	join := &Join{
		Mode:           oneOf(config.get("mode"), joinModes...),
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
	if join.Mode == JoinFirst { // this mode expects some inputs to be absent
		readInput = v.readIfPresent
	}
	join.Inputs = list(config.need("inputs"), 0, func(f field) string { return readInput(f, "") })
	if f := config.get("required_fields"); f.given() {
		join.RequiredFields = list(f, 0, func(f field) string { return f.key("") })
	}
	return join
}
