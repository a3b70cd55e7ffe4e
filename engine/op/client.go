package op

import "time"

// Client is an agent that is connected, or lately called.
type Client struct {
	ID        int          `json:"id"`
	Name      string       `json:"name"`
	Via       string       `json:"via"`
	Folder    string       `json:"folder,omitempty"`
	Connected bool         `json:"connected"`
	Since     time.Time    `json:"since"`
	SeenAt    time.Time    `json:"seen_at"`
	Total     int          `json:"total_calls"`
	Calls     []CallRecord `json:"calls"` // the last ones, oldest first
}

// The ways by which a Client connects.
const (
	ViaSocket = "MCP"
	ViaHTTP   = "MCP over HTTP"
	ViaRoutes = "HTTP routes"
	ViaHook   = "hook"
)

// CallRecord is one call, without its arguments.
type CallRecord struct {
	Operation string    `json:"operation"`
	At        time.Time `json:"at"`
	Open      bool      `json:"open,omitempty"`
	TookMS    int64     `json:"took_ms"`
	Code      string    `json:"error_code,omitempty"`
}
