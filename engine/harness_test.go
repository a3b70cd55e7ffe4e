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
	"time"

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

type host struct{}

func (host) Owner() api.Owner       { return api.Owner{} }
func (host) Clients() int           { return 0 }
func (host) SaveModel(string) error { return nil }
func (host) Stop(bool) error        { return nil }
func (host) Visitors() []op.Visitor { return nil }
func (host) Announce(api.Approval)  {}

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

// obedient answers "say X" with X, hangs on "hang", refuses "fail" and echoes the rest.
func obedient(ctx context.Context, call modeltest.Call) modeltest.Reply {
	switch text, said := strings.CutPrefix(call.Prompt, "say "); {
	case said:
		return modeltest.Say(text)
	case text == "hang":
		return modeltest.Reply{Text: []string{"so far"}, Hold: ctx.Done(), Broken: true}
	case text == "fail":
		return modeltest.Reply{Status: 400, Error: "no"}
	}
	return modeltest.Say("re: " + call.Prompt)
}

func open(t testing.TB, script modeltest.Script) *mimir {
	t.Helper()
	m := &mimir{TB: t, model: modeltest.Start(t, script), origin: op.Origin{Role: op.Operator, Client: "test"}, stop: func() {}}
	m.config = engine.Config{DataDir: t.TempDir(), Model: model.Config{URL: m.model.URL}, Log: slog.New(slog.DiscardHandler), Host: host{}}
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
	if m.engine = e; !m.config.Passive {
		e.Start()
	}
	m.stop = sync.OnceFunc(func() { _ = e.Close() })
	m.Cleanup(m.stop)
}

func try[In, Out any](m *mimir, o op.Op[In, Out], in In) (Out, error) {
	return o.Call(m.Context(), m.engine.Registry.As(m.origin), in)
}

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
	for _, entry := range m.engine.Registry.For(op.Agent) {
		if entry.Name == name {
			out, err := entry.Invoke(m.Context(), op.Origin{Role: op.Agent, Client: "agent"}, json.RawMessage(fmt.Sprintf(arguments, values...)))
			if err != nil {
				return nil, err
			}
			return jsonval.Decode(jsonval.Encode(out))
		}
	}
	return nil, fmt.Errorf("there is no tool %s", name)
}

func (m *mimir) mustTool(name, arguments string, values ...any) any {
	m.Helper()
	reply, err := m.tool(name, arguments, values...)
	if err != nil {
		m.Fatalf("%s: %v", name, err)
	}
	return reply
}

func (m *mimir) refused(code, name, arguments string, values ...any) {
	m.Helper()
	if _, err := m.tool(name, arguments, values...); !op.HasCode(err, code) {
		m.Errorf("%s: got %#v, want %s", name, err, code)
	}
}

// onlyKnown returns those of the arguments that a tool has, for a test that calls several tools alike.
func (m *mimir) onlyKnown(name, arguments string) []byte {
	m.Helper()
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &members); err != nil {
		m.Fatal(err)
	}
	for _, entry := range m.engine.Registry.For(op.Agent) {
		for member := range members {
			if entry.Name == name && entry.Input().Properties[member] == nil {
				delete(members, member)
			}
		}
	}
	return jsonval.Encode(members)
}

// store keeps a spec under another name.
func (m *mimir) store(name, spec string) {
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
				nodes, given[id] = append(nodes, node(id, "passthrough", "")), true
			}
			if i > 0 {
				list = append(list, fmt.Sprintf(`{"from":%q,"to":%q}`, ids[i-1], id))
			}
		}
	}
	return fmt.Sprintf(`{"name":"g","entry":"a",%s"nodes":[%s],"edges":[%s]}`, settings, strings.Join(nodes, ","), strings.Join(list, ","))
}

func node(id, kind, config string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"config":{%s}}`, id, kind, config)
}

func llm(id, prompt string, config ...string) string {
	return node(id, "llm", strings.Join(append(config, fmt.Sprintf(`"prompt":%q`, prompt)), ","))
}

func edit(id string, operations ...string) string {
	return node(id, "state_transform", `"operations":[{`+strings.Join(operations, "},{")+`}]`)
}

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

func (m *mimir) run(spec, input string) any {
	m.Helper()
	return m.finish(m.start(spec, input))
}

// await returns a run once each "path:status" is among its steps, or "run:status" is its own.
func (m *mimir) await(id, statuses string) api.RunDetail {
	m.Helper()
	var detail api.RunDetail
	for deadline := time.Now().Add(2 * time.Minute); ; {
		detail = call(m, api.WatchRun, api.Watch{ID: id, Seen: detail.Revision})
		seen := map[string]bool{"run:" + string(detail.Status): true}
		for _, step := range detail.Steps {
			seen[step.Path+":"+string(step.Status)] = true
		}
		reached := true
		for want := range strings.FieldsSeq(statuses) {
			reached = reached && seen[want]
		}
		if reached {
			return detail
		}
		if detail.Status.Ended() || time.Now().After(deadline) {
			m.Fatalf("want %s, have %v (%v)", statuses, seen, detail.Error)
		}
	}
}

// until waits for the status to meet a condition.
func (m *mimir) until(holds func(api.Status) bool) {
	m.Helper()
	m.eventually(func() bool { return holds(call(m, api.GetStatus, op.None{})) })
}

func (m *mimir) eventually(holds func() bool) {
	m.Helper()
	for tick, deadline := time.Tick(5*time.Millisecond), time.Now().Add(2*time.Minute); !holds(); <-tick {
		if time.Now().After(deadline) {
			m.Fatal("gave up waiting")
		}
	}
}

// asked returns the approval of a step, once the step waits for it.
func (m *mimir) asked(id, path string) api.Approval {
	m.Helper()
	m.await(id, path+":needs_approval")
	for seen := int64(0); ; seen = call(m, api.WatchChanges, api.Seen{Revision: seen}).Revision {
		for _, a := range call(m, api.ListApprovals, api.Limit{}).Pending {
			if a.RunID == id && a.Step == path {
				return a
			}
		}
	}
}

// file writes a file in a folder of its own, and returns its path.
func (m *mimir) file(name, text string) string {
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
