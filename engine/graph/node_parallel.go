package graph

import "time"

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
	config.object("retry", "branches", "join", "fail_policy", "max_parallelism", "timeout_ms")
	return &Parallel{
		entries:        list(config.need("branches"), 1, v.readBranch),
		join:           config.need("join").target(),
		Policy:         oneOf(config.get("fail_policy"), failPolicies...),
		MaxParallelism: config.get("max_parallelism").integer(0, 1, maxParallelism),
		Timeout:        config.get("timeout_ms").millis(0, 1),
	}
}

// readBranch returns the id of the branch's first node. A branch with its own input starts at an added node that
// sets the input.
func (v *Vertex) readBranch(f field) string {
	if !f.object("id", "entry", "input") {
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
	if isTaken || id.given() && !identifier.MatchString(id.text("")) {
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
