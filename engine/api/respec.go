package api

// The operations that run a run again with a corrected spec.
var (
	GetSpecOfRun  = reads[Ref, GraphDetail]("run_spec", "Return the graph that a run ran.")
	PreviewRetry  = reads[Respec, RetryPreview]("run_retry_preview", "Say what a retry with another spec would run again.")
	RetryWithSpec = changes[Respec, Started]("run_retry_spec",
		"Run a run again with another spec, reusing what is unchanged.")
)

// Respec names a run, and the spec to run in place of its own. The spec's Input is not used.
type Respec struct {
	ID string `json:"id"`
	Source
}

// NodeChange is how a node differs from the one that a run had. It is empty for no difference.
type NodeChange string

// The ways in which a node can differ.
const (
	NodeNew     NodeChange = "new"
	NodeChanged NodeChange = "changed"
	NodeMoved   NodeChange = "moved" // other nodes lead to it
)

// RetryPreview has each node of the new spec.
type RetryPreview struct {
	Nodes []NodeReuse `json:"nodes"`
}

// NodeReuse counts the steps that a node had in the earlier run, by what becomes of them.
type NodeReuse struct {
	Node   string     `json:"node"`
	Change NodeChange `json:"change,omitempty"`
	Reused int        `json:"reused"`
	// Perhaps counts the model calls that are made again only if their prompts turn out to differ.
	Perhaps int `json:"perhaps"`
	Again   int `json:"again"`
}
