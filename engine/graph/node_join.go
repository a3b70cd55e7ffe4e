package graph

// TypeJoin is the type of a node that combines keys.
const TypeJoin NodeType = "join"

func init() {
	declare(Declaration{
		Type:    TypeJoin,
		Summary: "Combines several keys into one.",
		Details: "An input whose node failed or was skipped counts as null, and the join fails when every input is " +
			"null.\n\n" +
			"`collect_array` gives the values in order, and `collect_object` by key. `merge_objects` is a " +
			"shallow merge, and `first_non_null` gives the first value. `all_success` gives `{all_success, " +
			"values}`, where `true` and `{success: true}` count as success. `quorum` gives `{met, approvals, " +
			"required}`.\n\n" +
			"The other four modes give `{join, certification, value, contradictions, minority_report, notes}`. " +
			"`dedupe_by_identity` keeps the first input of each identity. `contradiction_matrix` lists each " +
			"pair with the same scope and time and different claims. `minority_report` separates the inputs " +
			"that dissent. `proof_carrying_join` keeps the inputs that have the required fields and whose " +
			"checks have all `passed`. A `certification` of `quarantine` does not fail the run; route on it.",
		Fields: []ConfigField{
			{Name: "inputs", Type: arrayOf(keyValue), Required: true, Description: "The keys to combine."},
			{Name: "output", Type: keyValue, Required: true, Description: "The key that takes the result."},
			{
				Name: "mode", Type: enumOf(joinModes...), Default: JoinArray, InPrimer: true,
				Description: "How the inputs are combined.",
			},
			{Name: "required", Type: integerFrom(0), Default: 1, Description: "For `quorum`: how many inputs must be `true`."},
			{
				Name: "identity_path", Type: textValue,
				Description: "For `dedupe_by_identity`: the path to an input's identity. Without it, the input's key is its " +
					"identity.",
			},
			{
				Name: "scope_path", Type: textValue, Default: "scope",
				Description: "For `contradiction_matrix`: the path to an input's scope.",
			},
			{
				Name: "claim_path", Type: textValue, Default: "claim",
				Description: "For `contradiction_matrix`: the path to an input's claim.",
			},
			{
				Name: "time_path", Type: textValue, Default: "time",
				Description: "For `contradiction_matrix`: the path to an input's time.",
			},
			{
				Name: "strict", Type: flagValue, Default: false,
				Description: "For `contradiction_matrix`: any contradiction makes the certification `quarantine`.",
			},
			{
				Name: "dissent_path", Type: textValue, Default: "dissent",
				Description: "For `minority_report`: the path that is `true` in an input that dissents.",
			},
			{
				Name: "required_fields", Type: arrayOf(textValue), Default: []string{"evidence", "checks", "receipt"},
				Description: "For `proof_carrying_join`: the paths that each input must have.",
			},
		},
		read: readsConfig((*Vertex).readJoin),
	})
}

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
