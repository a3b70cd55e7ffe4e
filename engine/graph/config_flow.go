package graph

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"mimir/engine/jsonval"
)

// Router is the settings of a node that picks its successors.
type Router struct {
	Rules   []Rule
	Default []string
}

// Rule sends a run to Targets when the value at Path passes its test.
type Rule struct {
	Path    string
	Test    Test
	Value   any
	Pattern *regexp.Regexp // for TestRegex; nil if it is not valid
	Targets []string
}

// Test is how a Rule compares.
type Test string

// The tests of a rule.
const (
	TestEqual    Test = "eq"
	TestExists   Test = "exists"
	TestContains Test = "contains"
	TestLess     Test = "lt"
	TestAtMost   Test = "lte"
	TestMore     Test = "gt"
	TestAtLeast  Test = "gte"
	TestRegex    Test = "regex"
)

func (v *Vertex) readRouter(config field, routes map[string]string) *Router {
	config.object("retry", "rules", "default")
	router := &Router{}
	if routes != nil {
		v.at.get("routes").warn("is the old form, tried in sorted order; config.rules are tried in the order written")
		router.Default = []string{End}
		for _, pattern := range slices.Sorted(maps.Keys(routes)) {
			router.Rules = append(router.Rules, Rule{Path: InputKey, Test: TestContains, Value: pattern, Targets: []string{routes[pattern]}})
		}
	} else {
		router.Rules = list(config.need("rules"), 0, v.readRule)
		router.Default = list(config.need("default"), 0, field.target)
	}
	for _, rule := range router.Rules {
		v.choices = append(v.choices, rule.Targets)
	}
	v.choices = append(v.choices, router.Default)
	if _, ok := config.get("default").value.([]any); ok && len(slices.Concat(v.choices...)) == 0 {
		config.get("default").fail("the router names no target; give a rule or the default a node, or %s", End)
	}
	return router
}

func (v *Vertex) readRule(f field) Rule {
	if !f.object("path", "op", "value", "targets") {
		return Rule{}
	}
	rule := Rule{
		Path:    v.readIfPresent(f.need("path"), ""),
		Test:    oneOf(f.need("op"), TestEqual, "equals", TestExists, TestContains, TestLess, TestAtMost, TestMore, TestAtLeast, TestRegex),
		Value:   f.get("value").value,
		Targets: list(f.need("targets"), 0, field.target),
	}
	switch rule.Test {
	case "equals":
		rule.Test = TestEqual
	case TestRegex:
		var err error
		if rule.Pattern, err = regexp.Compile(jsonval.Text(rule.Value)); err != nil {
			f.get("value").refuse("is no regular expression: %v", err)
		}
	case TestExists:
		f.c.plan.optional[rule.Path] = true
	case TestLess, TestAtMost, TestMore, TestAtLeast:
		if rule.Path != "" {
			v.reads[len(v.reads)-1].needed = true
		}
		if _, err := jsonval.Exact(rule.Value); err != nil {
			f.get("value").refuse("cannot be compared: it is %v", err)
		}
	}
	return rule
}

// Loop is the settings of a node that repeats a body a fixed number of times.
type Loop struct {
	Entry, Exit string
	Laps        int
	CounterKey  string
}

func (v *Vertex) readLoop(config field) *Loop {
	config.object("retry", "entry", "exit", "max_iterations", "counter_key")
	loop := &Loop{
		Entry:      config.need("entry").target(),
		Exit:       config.need("exit").target(),
		Laps:       config.need("max_iterations").integer(1, 1, maxIterations),
		CounterKey: v.write(config.get("counter_key"), "__loop__:"+v.ID),
	}
	if loop.Entry == End {
		config.get("entry").fail("must be the first node of the loop's body")
	}
	v.choices = [][]string{{loop.Entry}, {loop.Exit}}
	return loop
}

// Parallel is the settings of a node that starts branches which meet at Join.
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

func (v *Vertex) readParallel(config field) *Parallel {
	config.object("retry", "branches", "join", "fail_policy", "max_parallelism", "timeout_ms")
	return &Parallel{
		entries:        list(config.need("branches"), 1, v.readBranch),
		join:           config.need("join").target(),
		Policy:         oneOf(config.get("fail_policy"), FailFast, CollectPartial, IgnoreFailures),
		MaxParallelism: config.get("max_parallelism").integer(0, 1, maxParallelism),
		Timeout:        config.get("timeout_ms").millis(0, 1),
	}
}

// readBranch returns the branch's first node. A branch with an input of its own
// starts at an added node that sets it.
func (v *Vertex) readBranch(f field) string {
	if !f.object("id", "entry", "input") {
		return End
	}
	entry, input := f.need("entry").target(), f.get("input")
	name := v.ID + ":" + f.get("id").text(entry)
	if !input.given() {
		return entry
	}
	if f.c.plan.byID[name] != nil || f.get("id").given() && !identifier.MatchString(f.get("id").text("")) {
		f.get("id").fail("a branch with an input needs an id of its own, made of A-Z a-z 0-9 _ . -")
	}
	f.c.add(&Vertex{
		ID: name, Type: TypeTransform, at: f, choices: [][]string{{entry}},
		writes: []keyUse{{key: InputKey, at: input, shared: true}},
		Config: &Transform{Operations: []Operation{{Verb: VerbSet, Path: InputKey, Value: input.value}}},
	})
	return name
}

// Gate is the settings of a node that waits for the operator.
type Gate struct {
	Prompt    string // the question, unless PromptKey holds one
	PromptKey string
	ValueKey  string // what the operator approves, and may edit
	OutputKey string // takes the decision
	NoteKey   string // takes the note of a rejection
	Audience  []string
	Allowed   []string
	Expiry    time.Duration // zero for never
	OnReject  string        // empty when a rejection fails the run
}

func (v *Vertex) readGate(config field, node Node) *Gate {
	config.object("retry", "prompt", "prompt_key", "value_key", "output_key", "note_key", "audience",
		"allowed_decisions", "expiry_ms", "on_reject")
	gate := &Gate{
		Prompt:    v.prompt(config, node, "Let the run go on?"),
		PromptKey: v.read(config.get("prompt_key"), ""),
		ValueKey:  v.read(config.get("value_key"), InputKey),
		OutputKey: v.write(config.get("output_key"), decisionKey),
		Audience:  list(config.get("audience"), 0, func(f field) string { return f.text("") }),
		Allowed:   list(config.get("allowed_decisions"), 1, func(f field) string { return oneOf(f, Approve, Reject) }),
		Expiry:    config.get("expiry_ms").millis(0, 1),
	}
	if gate.Allowed == nil {
		gate.Allowed = []string{Approve, Reject}
	}
	if f := config.get("on_reject"); f.given() {
		gate.OnReject = f.target()
		gate.NoteKey = v.write(config.get("note_key"), InputKey)
		v.choices = [][]string{{gate.OnReject}}
	}
	return gate
}
