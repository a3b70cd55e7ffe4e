package outside

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// The limits of a server's list of tools.
const (
	maxTools = 1000
	maxPages = 1000
)

// server is one configured server. It has at most one connection, which is made anew once it has ended.
type server struct {
	name        string
	config      Config
	environment []string

	// mu guards the fields below. It is not held while a connection is made.
	mu       sync.Mutex
	current  *connection
	isClosed bool
}

// listedTool is a tool as its server describes it.
type listedTool struct {
	name, description string
	// output is nil if the server does not describe the tool's result.
	input, output *jsonschema.Schema
}

func (s *server) failure(format string, args ...any) *op.Error {
	return op.Errorf(api.CodeServerFailed, "the MCP server %s "+format, append([]any{s.name}, args...)...)
}

// connect returns the open connection. Callers that come while it is being made all wait for the same one.
func (s *server) connect(ctx context.Context) (*connection, error) {
	s.mu.Lock()
	if s.isClosed {
		s.mu.Unlock()
		return nil, op.Transientf(op.CodeUnavailable, "Mimir is stopping; try again in a moment")
	}
	if s.current == nil || s.current.hasEnded() {
		s.current = s.open(context.WithoutCancel(ctx))
	}
	c := s.current
	s.mu.Unlock()

	select {
	case <-c.ready:
		return c, c.failure
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *server) close() {
	s.mu.Lock()
	s.isClosed = true
	c := s.current
	s.mu.Unlock()
	if c != nil {
		c.close()
	}
}

// tools returns the server's tools. It asks for them again once the server has said that they changed.
func (s *server) tools(ctx context.Context) ([]listedTool, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	c.listing.Lock()
	defer c.listing.Unlock()
	if !c.isListStale.Swap(false) {
		return c.tools, nil
	}
	c.tools, err = s.list(ctx, c)
	if err != nil {
		c.isListStale.Store(true)
	}
	return c.tools, err
}

// tool returns one tool. A name that is not listed is looked for once more, since not all servers tell of changes.
func (s *server) tool(ctx context.Context, name string) (listedTool, error) {
	isWanted := func(listed listedTool) bool { return listed.name == name }
	tools, err := s.tools(ctx)
	if err == nil && !slices.ContainsFunc(tools, isWanted) {
		s.forgetTools()
		tools, err = s.tools(ctx)
	}
	if err != nil {
		return listedTool{}, err
	}
	if at := slices.IndexFunc(tools, isWanted); at >= 0 {
		return tools[at], nil
	}

	var names []string
	for _, listed := range tools {
		names = append(names, listed.name)
	}
	all := textual.Shorten(cmp.Or(strings.Join(names, ", "), "none"), 600)
	advice := cmp.Or(textual.Suggest(name, names), "; it has "+all)
	return listedTool{}, op.Errorf(api.CodeNoOperation, "the MCP server %s has no tool %.80q%s", s.name, name, advice)
}

func (s *server) forgetTools() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.isListStale.Store(true)
}

// list reads every page of the list of tools.
func (s *server) list(ctx context.Context, c *connection) (tools []listedTool, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errSilent)
	defer cancel()
	cursor := ""
	for range maxPages {
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, s.explain(ctx, c, "was asked for its tools", err)
		}
		for _, given := range page.Tools {
			tools = append(tools, listedTool{
				name: given.Name, description: cmp.Or(given.Description, given.Title),
				input: inputSchemaOf(given), output: schemaOf(given.OutputSchema),
			})
		}
		if len(tools) > maxTools {
			break
		}
		cursor = page.NextCursor
		if cursor == "" {
			return tools, nil
		}
	}
	return nil, s.failure("lists more than 1,000 tools, or its list has no end")
}

// schemaOf returns nil for what is not a JSON Schema.
func schemaOf(given any) (schema *jsonschema.Schema) {
	if json.Unmarshal(jsonval.Encode(given), &schema) != nil {
		return nil
	}
	return schema
}

func inputSchemaOf(given *sdk.Tool) *jsonschema.Schema {
	schema := cmp.Or(schemaOf(given.InputSchema), &jsonschema.Schema{})
	schema.Type = "object"
	schema.Types = nil
	schema.Schema = "" // some model servers refuse it
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	describeUntyped(schema)
	return schema
}

// describeUntyped keeps the schema of an argument that takes any value from being sent as a bare true, which model
// servers refuse.
func describeUntyped(schema *jsonschema.Schema) {
	for _, member := range schema.Properties {
		if member == nil {
			continue
		}
		if string(jsonval.Encode(member)) == "true" {
			member.Description = "Any value."
		}
		describeUntyped(member)
	}
}

var errSilent = errors.New("the server is silent")

// explain words a request that got no answer. It ends a connection that may be of no more use.
func (s *server) explain(ctx context.Context, c *connection, when string, err error) error {
	switch {
	case errors.Is(context.Cause(ctx), errSilent):
		c.closeUnlessItAnswers(context.WithoutCancel(ctx))
		return s.failure("said nothing for %s after it %s; if it needs longer, raise timeout in [servers.%s]",
			s.config.Timeout, when, s.name)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isRefusal(err):
		return s.failure("%s, and answered: %.2000v", when, err)
	}
	c.close()
	return s.failure("failed after it %s: %s", when, c.describe(err))
}
