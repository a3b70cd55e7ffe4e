package api

import (
	"encoding/json"

	"mimir/engine/op"
)

// ListOutsideServers starts the servers that are not running.
var ListOutsideServers = reads[op.None, OutsideServers]("outside_server_list",
	"List the MCP servers of config.toml, with their tools.")

// OutsideServers lists the MCP servers of config.toml.
type OutsideServers struct {
	Servers []OutsideServer `json:"servers"`
}

// OutsideServer is one such server. Its texts are untrusted.
type OutsideServer struct {
	Name  string        `json:"name"`
	Tools []OutsideTool `json:"tools"`
	// Problem says why it cannot be used, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// OutsideTool is a tool of an outside server, named as SERVER.tool.
type OutsideTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// DeclareFunctions starts the servers that are not running.
var DeclareFunctions = reads[op.None, Declarations]("script_types",
	"Declare every function of code mode in TypeScript, those of outside servers too.")

// Declarations is TypeScript that may hold a server's own texts.
type Declarations struct {
	Types string `json:"types"`
	// Problems says why a server's functions are missing.
	Problems []string `json:"problems,omitempty"`
}
