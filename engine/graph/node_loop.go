package graph

// TypeLoop is the type of a node that repeats other nodes.
const TypeLoop NodeType = "loop"

func init() {
	declare(Declaration{
		Type:    TypeLoop,
		Summary: "Repeats a body a fixed number of times.",
		Details: "The body needs an edge back to the loop node.",
		Fields: []ConfigField{
			{Name: "entry", Type: nodeIDValue, Required: true, Description: "The first node of the body."},
			{Name: "exit", Type: targetValue, Required: true, Description: "Where to go after the last iteration."},
			{Name: "max_iterations", Type: iterationsValue, Required: true, Description: "How many times the body runs."},
			{
				Name: "counter_key", Type: keyValue,
				Description: "The key that counts the iterations. The default is `__loop__:<id>`.",
			},
		},
		Traits: Traits{ChoosesTargets: true, NeedsOtherNodes: true},
		read:   readsConfig((*Vertex).readLoop),
	})
}

// Loop is the settings of a node that repeats a body a fixed number of times.
type Loop struct {
	Entry      string // the first node of the body
	Exit       string // the node after the last iteration
	Laps       int
	CounterKey string
}

func (v *Vertex) readLoop(config field) *Loop {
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
