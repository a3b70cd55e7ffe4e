package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfChild()
	goleak.VerifyTestMain(m)
}

// host stands in for the process that owns the data folder, and does nothing.
type host struct{}

func (host) Owner() api.Owner           { return api.Owner{} }
func (host) Clients() int               { return 0 }
func (host) SaveModel(string) error     { return nil }
func (host) Stop(bool) error            { return nil }
func (host) ClientRecords() []op.Client { return nil }
func (host) Announce(api.Approval)      {}
func (host) AnnounceTurn(api.Session)   {}

func (host) RewriteLogs(func(name, text string) string) error { return nil }

// mimir is a real engine and store in front of a scripted model.
type mimir struct {
	testing.TB
	config engine.Config
	engine *engine.Engine
	model  *modeltest.Server
	origin op.Origin
	stop   func()
}

// obedient is a model that answers "say X" with X, hangs on "hang", refuses "fail" and echoes any other prompt.
func obedient(ctx context.Context, call modeltest.Call) modeltest.Reply {
	if text, found := strings.CutPrefix(call.Prompt, "say "); found {
		return modeltest.Say(text)
	}
	switch call.Prompt {
	case "hang":
		return modeltest.Reply{Text: []string{"so far"}, Hold: ctx.Done(), Broken: true}
	case "fail":
		return modeltest.Reply{Status: 400, Error: "no"}
	}
	return modeltest.Say("re: " + call.Prompt)
}

// open starts an engine on an empty store, with a model that follows the script.
func open(t testing.TB, script modeltest.Script) *mimir {
	t.Helper()
	m := &mimir{
		TB:     t,
		model:  modeltest.Start(t, script),
		origin: op.Origin{Role: op.Operator, Client: "test"},
		stop:   func() {},
	}
	m.config = engine.Config{
		DataDir: t.TempDir(),
		Model:   model.Config{URL: m.model.URL},
		Log:     slog.New(slog.DiscardHandler),
		Host:    host{},
	}
	m.restart()
	return m
}

// restart cuts off the calls in flight and opens the store again.
func (m *mimir) restart() {
	m.stop()
	e, err := engine.Open(m.Context(), m.config)
	if err != nil {
		m.Fatal(err)
	}
	m.engine = e
	if !m.config.Passive {
		e.Start()
	}
	m.stop = sync.OnceFunc(func() { _ = e.Close() })
	m.Cleanup(m.stop)
}

// try calls an operation as m.origin, which is the operator unless the test has changed it.
func try[In, Out any](m *mimir, o op.Op[In, Out], in In) (Out, error) {
	return o.Call(m.Context(), m.engine.Registry.As(m.origin), in)
}

// call is like try, but an error ends the test.
func call[In, Out any](m *mimir, o op.Op[In, Out], in In) Out {
	m.Helper()
	out, err := try(m, o, in)
	if err != nil {
		m.Fatalf("%s: %v", o.Name, err)
	}
	return out
}

// tool calls a tool as an agent, and returns its reply as plain JSON values.
func (m *mimir) tool(name, arguments string, values ...any) (any, error) {
	return m.toolAs(op.Origin{Role: op.Agent, Client: "agent"}, name, arguments, values...)
}

func (m *mimir) toolAs(from op.Origin, name, arguments string, values ...any) (any, error) {
	for _, entry := range m.engine.Registry.For(op.Agent) {
		if entry.Name != name {
			continue
		}
		out, err := entry.Invoke(m.Context(), from, json.RawMessage(fmt.Sprintf(arguments, values...)))
		if err != nil {
			return nil, err
		}
		return jsonval.Decode(jsonval.Encode(out))
	}
	return nil, fmt.Errorf("there is no tool %s", name)
}

// mustTool is like tool, but an error ends the test.
func (m *mimir) mustTool(name, arguments string, values ...any) any {
	m.Helper()
	reply, err := m.tool(name, arguments, values...)
	if err != nil {
		m.Fatalf("%s: %v", name, err)
	}
	return reply
}

// wantRefused calls a tool, and checks that it fails with this error code.
func (m *mimir) wantRefused(code, name, arguments string, values ...any) {
	m.Helper()
	if _, err := m.tool(name, arguments, values...); !op.HasCode(err, code) {
		m.Errorf("%s: got %#v, want %s", name, err, code)
	}
}

// onlyKnown drops the arguments that a tool does not have, for a test that calls several tools alike.
func (m *mimir) onlyKnown(name, arguments string) []byte {
	m.Helper()
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &members); err != nil {
		m.Fatal(err)
	}
	for _, entry := range m.engine.Registry.For(op.Agent) {
		if entry.Name != name {
			continue
		}
		for member := range members {
			if entry.Input().Properties[member] == nil {
				delete(members, member)
			}
		}
	}
	return jsonval.Encode(members)
}

// saveGraph stores a spec, which must be named "g", under the given name.
func (m *mimir) saveGraph(name, spec string) {
	m.Helper()
	m.mustTool("graph_create", `{"spec":%s}`, strings.Replace(spec, `"name":"g"`, fmt.Sprintf(`"name":%q`, name), 1))
}

// at returns the part of a reply at a dotted path: a string bare, the rest as JSON.
func at(reply any, path string) string {
	value, found := jsonval.Descend(reply, path)
	if !found {
		return "(absent)"
	}
	return jsonval.Text(value)
}

// expect checks a reply. Its arguments are pairs: a dotted path, then the value wanted there.
func (m *mimir) expect(reply any, pathsAndValues ...string) {
	m.Helper()
	for i := 0; i+1 < len(pathsAndValues); i += 2 {
		if got, want := at(reply, pathsAndValues[i]), pathsAndValues[i+1]; got != want {
			m.Errorf("%s is %s, want %s", pathsAndValues[i], got, want)
		}
	}
}

// spec makes a graph from edges written as "a>b>c", and nodes. The entry is a,
// and a node that is not given is a passthrough.
func spec(edges string, nodes ...string) string { return specWith("", edges, nodes...) }

// specWith is like spec, with more top-level members. The settings must end with a comma.
func specWith(settings, edges string, nodes ...string) string {
	var list []string
	given := map[string]bool{graph.End: true}
	for _, n := range nodes {
		given[strings.Split(n, `"`)[3]] = true
	}
	for path := range strings.FieldsSeq("a " + edges) {
		ids := strings.Split(path, ">")
		for i, id := range ids {
			if !given[id] {
				nodes = append(nodes, node(id, "passthrough", ""))
				given[id] = true
			}
			if i > 0 {
				list = append(list, fmt.Sprintf(`{"from":%q,"to":%q}`, ids[i-1], id))
			}
		}
	}
	return fmt.Sprintf(
		`{"name":"g","entry":"a",%s"nodes":[%s],"edges":[%s]}`,
		settings,
		strings.Join(nodes, ","),
		strings.Join(list, ","),
	)
}

// node returns the JSON of a node. The config is the members of an object, without the braces.
func node(id, kind, config string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"config":{%s}}`, id, kind, config)
}

// llm returns a node that sends a prompt to the model.
func llm(id, prompt string, config ...string) string {
	return node(id, "llm", strings.Join(append(config, fmt.Sprintf(`"prompt":%q`, prompt)), ","))
}

// transformNode returns a state_transform node. Each operation is the members of an object.
func transformNode(id string, operations ...string) string {
	return node(id, "state_transform", `"operations":[{`+strings.Join(operations, "},{")+`}]`)
}

// start starts a run as the operator, and returns its id.
func (m *mimir) start(spec, input string) string {
	m.Helper()
	return call(m, api.StartRun, api.Start{Source: api.Source{Spec: spec, Input: input}}).Run.ID
}

// finish waits for a run to end, and returns it as an agent sees it.
func (m *mimir) finish(id string) any {
	m.Helper()
	data, _ := jsonval.Descend(m.mustTool("graph_run_wait", `{"run_id":%q,"until":"finished"}`, id), "data")
	return data
}

// run starts a run and waits for it to end.
func (m *mimir) run(spec, input string) any {
	m.Helper()
	return m.finish(m.start(spec, input))
}

// runForID starts a run, waits for it to end, and returns its id.
func (m *mimir) runForID(spec, input string) string {
	m.Helper()
	return at(m.run(spec, input), "run_id")
}

// tempFile writes a file in a folder of its own, and returns its path.
func (m *mimir) tempFile(name, text string) string {
	m.Helper()
	path := filepath.Join(m.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		m.Fatal(err)
	}
	return path
}

// skipIfShort is for a test of large sizes, which takes minutes under the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it tests large sizes")
	}
}
