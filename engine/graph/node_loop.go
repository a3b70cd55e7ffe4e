package graph

// Loop is the settings of a node that repeats a body a fixed number of times.
type Loop struct {
	Entry      string // the first node of the body
	Exit       string // the node after the last iteration
	Laps       int
	CounterKey string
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
