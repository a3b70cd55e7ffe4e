// Package outside is the MCP servers that config.toml names. Their tools go through the gate like any other. What a
// server says of a tool, such as that it only reads, counts for nothing: each call needs approval.
package outside

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/tool"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// Config is one [servers.NAME]. It has either a command or an address.
type Config struct {
	Command []string
	// Folder is where the command runs.
	Folder string
	// Variables are added to the command's environment, each as NAME=value.
	Variables []string
	URL       string
	Headers   map[string]string
	// Timeout is how long the server may take to start, or be silent during a call. Zero stands for DefaultTimeout.
	Timeout time.Duration
}

// DefaultTimeout leaves npx the time to fetch a package.
const DefaultTimeout = 2 * time.Minute

// Servers starts each server when it is first needed. Close it when done.
type Servers struct {
	byName map[string]*server
}

// New returns the servers, of which none is started. A command gets the environment and its own variables.
func New(configs map[string]Config, environment []string) *Servers {
	servers := &Servers{byName: map[string]*server{}}
	for name, config := range configs {
		config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
		servers.byName[name] = &server{name: name, config: config, environment: environment}
	}
	return servers
}

// Names returns the names of the servers, in order.
func (s *Servers) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Check says whether the server of a name such as SERVER.tool is configured. It starts nothing.
func (s *Servers) Check(name string) error {
	_, _, err := s.find(name)
	return err
}

func (s *Servers) find(name string) (_ *server, toolName string, _ error) {
	serverName, toolName, _ := strings.Cut(name, ".")
	if found := s.byName[serverName]; found != nil {
		return found, toolName, nil
	}
	advice := cmp.Or(textual.Suggest(serverName, s.Names()),
		"; add it to config.toml as [servers."+serverName+"], and run `mimir-tui restart`")
	return nil, "", op.Errorf(api.CodeNoOperation, "there is no MCP server %q%s", serverName, advice)
}

// Tools returns the tool that is named as SERVER.tool, or all tools of a server for SERVER.*.
func (s *Servers) Tools(ctx context.Context, name string) ([]tool.Tool, error) {
	server, toolName, err := s.find(name)
	if err != nil {
		return nil, err
	}
	var listed []listedTool
	if toolName == "*" {
		listed, err = server.tools(ctx)
	} else {
		listed = make([]listedTool, 1)
		listed[0], err = server.tool(ctx, toolName)
	}
	if err != nil {
		return nil, err
	}

	tools := make([]tool.Tool, len(listed))
	for i, one := range listed {
		tools[i] = server.forGate(one)
	}
	return tools, nil
}

// Status starts every server, and says what came of that.
func (s *Servers) Status(ctx context.Context) []api.OutsideServer {
	statuses := make([]api.OutsideServer, len(s.byName))
	var all sync.WaitGroup
	for i, name := range s.Names() {
		all.Go(func() {
			statuses[i] = api.OutsideServer{Name: name, Tools: []api.OutsideTool{}}
			tools, err := s.Tools(ctx, name+".*")
			if err != nil {
				statuses[i].Problem = err.Error()
			}
			for _, listed := range tools {
				described := api.OutsideTool{Name: listed.Name, Description: listed.Description}
				described.Schema, _ = json.Marshal(listed.Schema()) // it was read from JSON
				statuses[i].Tools = append(statuses[i].Tools, described)
			}
		})
	}
	all.Wait()
	return statuses
}

// Close ends the servers that were started.
func (s *Servers) Close() {
	var all sync.WaitGroup
	for _, server := range s.byName {
		all.Go(server.close)
	}
	all.Wait()
}
