package api

// CompareRuns sets two runs side by side.
var CompareRuns = reads[RunPair, Comparison]("run_compare", "Compare two runs, step by step.")

// RunPair names two runs.
type RunPair struct {
	A string `json:"a"`
	B string `json:"b"`
}

// Comparison is two runs, A and B, with a row for each step that ran in either.
type Comparison struct {
	A Run `json:"a"`
	B Run `json:"b"`
	// Differences are those of the runs as a whole: of their inputs and their results.
	Differences []Difference   `json:"differences"`
	Steps       []ComparedStep `json:"steps"`
}

// ComparedStep is the steps that have one path. A or B is nil if that run has no such step.
type ComparedStep struct {
	Path        string       `json:"path"`
	A           *StepFigures `json:"a"`
	B           *StepFigures `json:"b"`
	Differences []Difference `json:"differences"`
}

// StepFigures is how a step went.
type StepFigures struct {
	Status StepStatus `json:"status"`
	Reused bool       `json:"reused,omitempty"`
	TookMS int64      `json:"took_ms"`
	Usage
}

// Difference is a text that is not the same in two runs.
type Difference struct {
	// What is input, result, model, system prompt, prompt, output or error.
	What string `json:"what"`
	A    string `json:"a"`
	B    string `json:"b"`
	// Omitted says that the comparison had no room left for A and B.
	Omitted bool `json:"omitted,omitempty"`
}
