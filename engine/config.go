package engine

import (
	"log/slog"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/op"
)

// Config is what an engine is opened with.
type Config struct {
	// DataDir and ConfigDir are Mimir's own folders, which no graph may read.
	DataDir, ConfigDir string
	// Roots are the folders in which agents may work.
	Roots []string
	// Sensitive adds to the patterns of the files that may hold secrets.
	Sensitive []string
	// EmbedModel is empty where search is by words alone.
	EmbedModel string
	// EngramDir is where to look for a database to offer for import.
	EngramDir string
	Model     EndpointConfig
	// Endpoints, if there are any, form a pool. If Temporal has an address, calls go there instead.
	Endpoints []EndpointConfig
	Temporal  TemporalConfig
	// Prices give a cost to the usage for which nobody reported one.
	Prices Prices
	Code   CodeConfig
	Agents AgentConfig
	// Servers are the outside MCP servers, by name.
	Servers   map[string]ServerConfig
	MaxRuns   int
	MaxGraphs int
	// IntegrityKey names the file of the key that signs. If it is empty, the data folder has a key of its own.
	IntegrityKey string
	// LostIntegrityKeys has the ids of keys to start without, although texts were redacted under them.
	LostIntegrityKeys []string
	// Patience is how long after a keypress the operator counts as being at the console.
	Patience time.Duration
	// Temporary says that no operator can reach the store, so gates and changes to memory are refused.
	Temporary bool
	// Passive opens the store only to look at it: no run is started or resumed.
	Passive bool
	Log     *slog.Logger
	Host    Host
}

// ServerConfig is an outside MCP server.
type ServerConfig = outside.Config

// privatePaths returns what no agent may read.
func (c Config) privatePaths() []string {
	paths := []string{c.DataDir, c.ConfigDir}
	if c.IntegrityKey != "" {
		paths = append(paths, c.IntegrityKey)
	}
	return paths
}

// Host is the process around an engine.
type Host interface {
	Owner() api.Owner
	// Clients counts the connected agents.
	Clients() int
	ClientRecords() []op.Client
	// Announce tells the user of an approval, and returns at once.
	Announce(api.Approval)
	// AnnounceTurn tells the user that a session has ended its turn or has failed, and returns at once.
	AnnounceTurn(api.Session)
	// SaveModel makes the default model outlast the process.
	SaveModel(name string) error
	// RewriteLogs replaces the text of each log file with what rewrite returns for it.
	RewriteLogs(rewrite func(name, text string) string) error
	// Stop asks the process to close the engine, and returns at once.
	Stop(restart bool) error
}
