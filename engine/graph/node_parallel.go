package graph

import "time"

// TypeParallel is the type of a node that starts branches.
const TypeParallel NodeType = "parallel"

func init() {
	declare(Declaration{
		Type:    TypeParallel,
		Summary: "Runs branches that meet at a join.",
		Details: "Under `fail_fast`, the first failure fails the run. Under `ignore`, a failed step ends only its " +
			"own branch. `collect_partial` also appends `{node, code, error}` to `__failures__`, and runs the " +
			"join even when every branch has failed. A budget or a limit fails the run under any policy, and so " +
			"does a rejection or an expiry outside a map. Where `parallel` nodes nest, only the innermost " +
			"policy counts.",
		Fields: []ConfigField{
			{
				Name: "branches", Type: nonEmptyArrayOf(objectOf(branchFields)), Required: true,
				Description: "The branches to start.",
			},
			{Name: "join", Type: targetValue, Required: true, Description: "The node at which the branches meet."},
			{
				Name: "fail_policy", Type: enumOf(failPolicies...), Default: FailFast, InPrimer: true,
				Description: "What a failed step does to the other branches.",
			},
			{
				Name: "max_parallelism", Type: parallelismValue,
				Description: "A limit for these branches, in addition to the graph's limit.",
			},
			{Name: "timeout_ms", Type: millisValue, Description: "A time limit on all branches together."},
		},
		Traits: Traits{NeedsOtherNodes: true},
		read:   readsConfig((*Vertex).readParallel),
	})
}

// Parallel is the settings of a node that starts branches which meet at a join node.
type Parallel struct {
	Policy         FailPolicy
	MaxParallelism int           // zero leaves only the spec's limit
	Timeout        time.Duration // for all branches together; zero for none

	entries []string
	join    string
}

// FailPolicy is what the failure of one branch does to the others.
type FailPolicy string

// The policies of a parallel node.
const (
	FailFast       FailPolicy = "fail_fast"
	CollectPartial FailPolicy = "collect_partial" // the join finds each failure under FailuresKey
	IgnoreFailures FailPolicy = "ignore"
)

var failPolicies = []FailPolicy{FailFast, CollectPartial, IgnoreFailures}

func (v *Vertex) readParallel(config field) *Parallel {
	parallel := &Parallel{
		entries:        list(config.need("branches"), 1, v.readBranch),
		join:           config.need("join").target(),
		Policy:         oneOf(config.get("fail_policy"), failPolicies...),
		MaxParallelism: config.get("max_parallelism").integer(0, 1, maxParallelism),
		Timeout:        config.get("timeout_ms").millis(0, 1),
	}
	v.collectsFailures = parallel.Policy == CollectPartial
	return parallel
}

var branchFields = []ConfigField{
	{Name: "entry", Type: nodeIDValue, Required: true, Description: "The first node of the branch."},
	{Name: "input", Type: anyValue, Description: "The branch's own `__input__`."},
	{Name: "id", Type: textValue, Description: "Tells apart branches that have an `input` and the same `entry`."},
}

// readBranch returns the id of the branch's first node. A branch with its own input starts at an added node that
// sets the input.
func (v *Vertex) readBranch(f field) string {
	if !f.object(fieldNames(branchFields)...) {
		return End
	}
	entry := f.need("entry").target()
	input := f.get("input")
	id := f.get("id")
	setterID := v.ID + ":" + id.text(entry)
	if !input.given() {
		return entry
	}

	isTaken := f.c.plan.byID[setterID] != nil
	if isTaken || (id.given() && !identifier.MatchString(id.text(""))) {
		id.fail("a branch with an input needs an id of its own, made of A-Z a-z 0-9 _ . -")
	}
	f.c.add(&Vertex{
		ID:      setterID,
		Type:    TypeTransform,
		Config:  &Transform{Operations: []Operation{{Verb: VerbSet, Path: InputKey, Value: input.value}}},
		at:      f,
		choices: [][]string{{entry}},
		writes:  []keyUse{{key: InputKey, at: input, shared: true}},
	})
	return setterID
}
