package api

import (
	"slices"
	"strings"
	"time"

	"mimir/engine/op"
)

// The operations on the owner and its endpoint.
var (
	GetStatus    = reads[op.None, Status]("status", "Describe the process that owns the data folder, and its work.")
	WatchChanges = reads[FeedPosition, Changes]("changes", "Wait until something changes, and name what changed.")
	ListModels   = reads[op.None, Models]("model_list", "Ask the endpoint for its chat models.")
	ListServers  = reads[op.None, Servers]("endpoint_list",
		"List where model calls go, with the health, load and speed of each.")
	ChooseModel = changes[ModelName, op.None]("model_choose", "Make a model the default, and save the choice.")
	PullModel   = changes[ModelName, op.None]("model_pull", "Start to download a model through Ollama.")
	ProbeModel  = changes[ModelName, Probe]("model_probe", "Make five small calls to a model, and report what works.")
	CheckStore  = reads[op.None, StoreHealth]("store_check", "Look for damage in the store.")
	BackUp      = changes[FolderPath, op.None]("store_backup", "Copy the store and its key into a new folder.")
	Stop        = changes[StopRequest, op.None]("stop", "Stop the process that owns the data folder, gracefully.")
)

// Status describes the process that owns the data folder.
type Status struct {
	Owner
	Clients    int      `json:"clients"`  // connected agents
	Consoles   int      `json:"consoles"` // at which somebody can answer
	Working    int      `json:"working"`  // runs that are running or queued
	Paused     int      `json:"paused"`
	Approvals  int      `json:"approvals"`
	Goroutines int      `json:"goroutines"`
	Endpoint   Endpoint `json:"endpoint"`
	// WriteFault is why the last write to the store failed, if it did.
	WriteFault string `json:"write_fault,omitempty"`
	// Importing is nil unless memory is being imported.
	Importing *Progress `json:"importing,omitempty"`
	// ImportingHistory is nil unless agents' transcripts are.
	ImportingHistory *Progress `json:"importing_history,omitempty"`
	Embedding        Embedding `json:"embedding,omitzero"`
}

// StoreHealth lists the problems of a store that is not damaged.
type StoreHealth struct {
	// LostKeys has the ids of the keys that signed runs and are no longer available.
	LostKeys []string `json:"lost_keys,omitempty"`
	// LostFilterKeys has the ids of the keys that an earlier version's redactions need, and that are not available.
	LostFilterKeys []string `json:"lost_filter_keys,omitempty"`
}

// Owner identifies a process.
type Owner struct {
	Version string   `json:"version"`
	PID     int      `json:"pid"`
	Command string   `json:"command"` // console, serve, run or mcp; empty when nothing is running
	DataDir string   `json:"data_dir"`
	Socket  string   `json:"socket,omitempty"`
	HTTP    Listener `json:"http,omitzero"`
	// Engram is the port of Engram's routes.
	Engram Listener `json:"engram,omitzero"`
	// IntegrityKey is the file of the key that was named, if one was.
	IntegrityKey string `json:"integrity_key,omitempty"`
}

// Listener is a port: its URL, or else why it is not open.
type Listener struct {
	URL     string `json:"url,omitempty"`
	Open    bool   `json:"no_auth,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Endpoint is what is known of the model server, or of all together.
type Endpoint struct {
	URL      string `json:"url"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"` // the default
	Checked  bool   `json:"checked"`
	// Problem says why no model can be called, and how to fix that.
	Problem *op.Error `json:"problem,omitempty"`
	// InTurn says that Ollama was seen answering parallel calls one at a time.
	InTurn bool  `json:"served_in_turn,omitempty"`
	Pull   *Pull `json:"pull,omitempty"`
}

// SameServer reports whether two addresses of endpoints name one server.
func SameServer(a, b string) bool {
	loopback := strings.NewReplacer("//localhost", "//127.0.0.1", "//[::1]", "//127.0.0.1", "//0.0.0.0", "//127.0.0.1")
	return strings.EqualFold(loopback.Replace(a), loopback.Replace(b))
}

// ServerSeparator separates the addresses in an Endpoint.URL that stands for several endpoints.
const ServerSeparator = ", "

// AmongServers reports whether every address in some names a server that is also in others.
func AmongServers(some, others string) bool {
	known := strings.Split(others, ServerSeparator)
	for address := range strings.SplitSeq(some, ServerSeparator) {
		if !slices.ContainsFunc(known, func(other string) bool { return SameServer(address, other) }) {
			return false
		}
	}
	return true
}

// Servers is where model calls go.
type Servers struct {
	Servers []Server `json:"endpoints"`
}

// Server is one endpoint, or the queue of Temporal.
type Server struct {
	Name string `json:"name,omitempty"`
	Endpoint
	Models      []Model `json:"models"`
	Load        int     `json:"load"`
	Concurrency int     `json:"concurrency"`
	Traffic
	Workers []Worker `json:"workers,omitempty"`
	Learnt  []Learnt `json:"learnt,omitempty"`
}

// Probe is what a few real calls showed of a model.
type Probe struct {
	Model   string        `json:"model"`
	Results []ProbeResult `json:"results"`
}

// ProbeResult is the result of testing one feature. The feature works unless there is a Problem.
type ProbeResult struct {
	Feature string `json:"feature"`
	Problem string `json:"problem,omitempty"`
	Caveat  string `json:"caveat,omitempty"`
}

// Learnt is what a server's refusals have shown about one of its models.
type Learnt struct {
	Model string   `json:"model"`
	Facts []string `json:"facts"`
}

func (l Learnt) String() string { return l.Model + " " + strings.Join(l.Facts, "; ") }

// Traffic totals the calls to a server or a worker since Mimir started.
type Traffic struct {
	Calls int `json:"calls"`
	// Failures counts the calls that failed because of the server.
	Failures        int       `json:"failures"`
	Tokens          int       `json:"tokens"`
	TokensPerSecond float64   `json:"tokens_per_second,omitempty"`
	Cost            float64   `json:"cost,omitempty"`
	LastAt          time.Time `json:"last_at,omitzero"`
}

// Worker is a worker that has answered through Temporal.
type Worker struct {
	Name string `json:"name"`
	Traffic
}

// CanPull reports whether the server is an Ollama that answers.
func (e Endpoint) CanPull() bool {
	return e.Provider == "ollama" && (e.Problem == nil || e.Problem.Code == CodeNoModel)
}

// ProviderTemporal is the Provider of an Endpoint that stands for workers, each with its own default model.
const ProviderTemporal = "temporal"

// InTurnAdvice explains Endpoint.InTurn.
const InTurnAdvice = "Ollama is answering one call at a time; " +
	"start it with OLLAMA_NUM_PARALLEL=4 to run branches side by side"

// StarterModel is the model that a new user is offered: small enough for a
// laptop, and able to follow the templates' prompts.
const StarterModel = "llama3.2:3b"

// Pull is the latest download of a model.
type Pull struct {
	Model     string `json:"model"`
	Stage     string `json:"stage"`
	Completed int64  `json:"completed"`
	Total     int64  `json:"total"`
	Done      bool   `json:"done"`
	Error     string `json:"error,omitempty"`
}

// FeedPosition is the revision of the change feed that a reader has caught up with.
type FeedPosition struct {
	Revision int64 `json:"revision"`
}

// Changes names what to read again.
type Changes struct {
	Topics   []op.Topic `json:"topics"`
	Revision int64      `json:"revision"`
}

// Models lists an endpoint's chat models.
type Models struct {
	Models []Model `json:"models"`
}

// Model is a chat model. Bytes is zero where the endpoint does not say.
type Model struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes,omitempty"`
}

// ModelName names a model.
type ModelName struct {
	Name string `json:"name"`
}

// StopRequest ends the owner. With Restart, a background owner takes over.
type StopRequest struct {
	Restart bool `json:"restart,omitempty"`
}
