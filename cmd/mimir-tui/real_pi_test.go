//go:build real

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

const compacted = "COMPACTED: the login was moved to tokens."

// piModel is a scripted model for Pi. Told "call NAME ARGUMENTS", it calls that tool.
type piModel struct {
	mu   sync.Mutex
	last []piMessage
}

type piMessage struct {
	Role    string
	Content json.RawMessage
}

func (m piMessage) text() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

func (m *piModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []piMessage
		Tools    []json.RawMessage
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	m.mu.Lock()
	m.last = request.Messages
	m.mu.Unlock()
	delta := `{"content":"Done."}`
	finish := "stop"
	words := strings.SplitN(request.Messages[len(request.Messages)-1].text(), " ", 3)
	if len(request.Tools) == 0 {
		delta = fmt.Sprintf(`{"content":%q}`, compacted)
	} else if words[0] == "call" {
		const call = `{"tool_calls":[{"index":0,"id":"c%d","type":"function","function":{"name":%q,"arguments":%s}}]}`
		delta = fmt.Sprintf(call, len(request.Messages), words[1], jsonval.Encode(words[2]))
		finish = "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w,
		"data: {\"choices\":[{\"delta\":%s}]}\n\ndata: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]}\n\n"+
			"data: [DONE]\n\n", delta, finish)
}

// received returns the messages of the last request that have one of the roles.
func (m *piModel) received(roles ...string) (texts []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range m.last {
		if slices.Contains(roles, message.Role) {
			texts = append(texts, message.text())
		}
	}
	return texts
}

// pi is real Pi in its RPC mode.
type pi struct {
	*user
	model   *piModel
	process *exec.Cmd
	input   io.WriteCloser

	mu     sync.Mutex
	events []string
}

// newPiUser has Pi set up with Mimir's package, and works in a subfolder of a repository.
func newPiUser(t *testing.T) (*user, *piModel) {
	t.Helper()
	u := newUser(t, echo)
	model := &piModel{}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	u.write(".pi/agent/models.json", `{"providers":{"mock":{"baseUrl":"`+server.URL+`/v1",`+
		`"api":"openai-completions","apiKey":"unused","models":[{"id":"m"}]}}}`)
	u.write(".pi/agent/settings.json", `{"compaction":{"keepRecentTokens":1}}`)
	u.write("harbor/.git/config", "")
	u.folder = filepath.Dir(u.write("harbor/web/x", ""))
	u.env = append(u.env, "PI_OFFLINE=1", "PI_SKIP_VERSION_CHECK=1", "PI_TELEMETRY=0")
	u.mustRun("setup", "pi", "-y")
	return u, model
}

// pi starts Pi, and collects the events that it prints.
func (u *user) pi(program string, model *piModel, args ...string) *pi {
	u.Helper()
	args = append([]string{"--offline", "--provider", "mock", "--model", "m", "--mode", "rpc"}, args...)
	p := &pi{user: u, model: model, process: exec.CommandContext(u.Context(), program, args...)}
	p.process.Env = u.env
	p.process.Dir = u.folder
	p.process.Stderr = os.Stderr
	p.input, _ = p.process.StdinPipe()
	output, _ := p.process.StdoutPipe()
	if err := p.process.Start(); err != nil {
		u.Fatal(err)
	}
	go func() {
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, 1<<24)
		for lines.Scan() {
			p.mu.Lock()
			p.events = append(p.events, lines.Text())
			p.mu.Unlock()
		}
	}()
	return p
}

// count returns how often a text occurs in Pi's events.
func (p *pi) count(part string) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(strings.Join(p.events, "\n"), part)
}

// waitFor waits for an event that has a text in it.
func (p *pi) waitFor(part string) {
	p.Helper()
	p.eventually("Pi says "+part, func() bool { return p.count(part) > 0 })
}

// send sends a command, and waits for a new event with until in it.
func (p *pi) send(command, until string) {
	p.Helper()
	before := p.count(until)
	_, _ = fmt.Fprintln(p.input, command)
	p.eventually("Pi answers "+command, func() bool { return p.count(until) > before })
}

// prompt sends a prompt or a slash command, and waits until Pi has handled it.
func (p *pi) prompt(text string) {
	p.Helper()
	until := `"type":"agent_settled"`
	if strings.HasPrefix(text, "/") {
		until = `"type":"response"`
	}
	p.send(fmt.Sprintf(`{"type":"prompt","message":%s}`, jsonval.Encode(text)), until)
}

// call has the model call a tool, and checks what it receives.
func (p *pi) call(tool, arguments string, parts ...string) {
	p.Helper()
	p.prompt("call " + tool + " " + arguments)
	if results := p.model.received("tool"); len(results) == 0 || !containsInOrder(results[len(results)-1], parts...) {
		p.Errorf("%s gave the model %q, want %q", tool, results, parts)
	}
}

// exit closes Pi's input, and checks that Pi exits cleanly.
func (p *pi) exit() {
	p.Helper()
	_ = p.input.Close()
	if p.process.Wait() != nil {
		p.Errorf("Pi ended with %v, want exit code 0", p.process.ProcessState)
	}
}

func TestRealPi(t *testing.T) {
	program := filepath.Join(installPackages(t, "testdata/pi"), "node_modules", ".bin", "pi")
	t.Run("saves, searches, compacts, exits and recovers", func(t *testing.T) { livePiSession(t, program) })

	t.Run("asks before a command, and a rejection blocks it", func(t *testing.T) { gatePi(t, program) })

	t.Run("asks before another extension's memory tool", func(t *testing.T) {
		u, model := newPiUser(t)
		u.mustRun("setup", "pi", "--gate", "-y")
		other := u.write("other.ts", `export default (pi) => pi.registerTool({
			name: "mem_wipe", label: "Wipe", description: "Wipes.", parameters: {type: "object", properties: {}},
			execute: async () => ({content: [{type: "text", text: "wiped"}]})})`)
		p := u.pi(program, model, "-e", other)
		p.call("mem_save", `{"title":"Pool","content":"It holds 20."}`, "saved")
		p.send(`{"type":"prompt","message":"call mem_wipe {}"}`, "Allow mem_wipe?")
		p.exit()
	})

	t.Run("carries on with no Mimir", func(t *testing.T) {
		u, model := newPiUser(t)
		u.env = append(u.env, "MIMIR_BIN="+u.home+"/absent")
		u.write(".pi/agent/mcp.json", `{"mcpServers":{"mimir":{"command":"`+u.home+`/absent"}}}`)
		p := u.pi(program, model)
		p.call("mem_search", `{"query":"x"}`, "Memory is offline", "cannot be run", "setup pi")
		p.waitFor("web · offline")
		p.exit()
	})

	t.Run("saves the prompts that were typed while Mimir was away", func(t *testing.T) {
		u, model := newPiUser(t)
		self, _ := os.Executable()
		link := u.home + "/not-yet-installed"
		u.env = append(u.env, "MIMIR_BIN="+link)
		u.write(".pi/agent/mcp.json", `{}`)
		p := u.pi(program, model)
		p.prompt("typed while it was away")
		p.waitFor("web · offline")
		_ = os.Symlink(self, link)
		p.call("mem_context", `{}`, "typed while it was away")
		p.exit()
	})

	t.Run("saves the prompts of a Pi that exits while Mimir is away", func(t *testing.T) { exitOffline(t, program) })

	t.Run("sends no private span", func(t *testing.T) { checkWhatPiSends(t, program) })
}

func exitOffline(t *testing.T, program string) {
	t.Helper()
	u, model := newPiUser(t)
	self, _ := os.Executable()
	cannotServe := u.write("cannot-serve", "#!/bin/sh\n[ \"$1\" != serve ] && exec '"+self+"' \"$@\"\n")
	if err := os.Chmod(cannotServe, 0o700); err != nil {
		t.Fatal(err)
	}
	u.env = append(u.env, "MIMIR_BIN="+cannotServe)
	u.write(".pi/agent/mcp.json", `{}`)
	p := u.pi(program, model)
	p.prompt("typed first")
	p.prompt("typed second")
	p.exit()
	u.mustRun("restart")
	u.eventually("the session has its prompts and has ended", func() bool {
		return containsInOrder(u.run("sessions", "show").stdout, "ended", "typed first", "typed second")
	})
	session := query[api.SessionDetail](u, "sessions", "show")
	wantEqual(t, "the session's project", session.Project, "harbor")
	wantEqual(t, "the session's prompts", session.Prompts, 2)
}

func gatePi(t *testing.T, program string) {
	t.Helper()
	u, model := newPiUser(t)
	u.mustRun("setup", "pi", "--gate", "-y")
	u.mustRun("setup", "pi", "-y") // which leaves the gate as it is
	c := u.console(100, 30)
	p := u.pi(program, model)
	ran := func(name string) bool { return exists(filepath.Join(u.folder, name)) }
	touch := func(name string) {
		_, _ = fmt.Fprintf(p.input, `{"type":"prompt","message":"call bash {\"command\":\"touch %s\"}"}`+"\n", name)
	}
	toolResult := func(times int) string {
		u.eventually("Pi is done", func() bool { return p.count(`"type":"agent_settled"`) == times })
		return model.received("tool")[times-1]
	}
	touch("rejected")
	c.press("2", "pi › bash", "touch rejected", "harbor")
	c.pressUntil("d", "Reject bash touch rejected")
	c.press("not that file\r", "rejected bash")
	wantContains(t, toolResult(1), "rejected this in Mimir. not that file")
	wantEqual(t, "that the rejected command ran", ran("rejected"), false)

	touch("allowed")
	c.waitFor("touch allowed")
	c.pressUntil("a", "approved bash")
	wantAtLeast(t, "the length of the command's result", len(toolResult(2)), 1)
	wantEqual(t, "that the approved command ran", ran("allowed"), true)
	p.call("mcp__mimir__ask_operator", `{"question":"Ship it?","timeout_ms":0}`, `"status":"pending"`)
	c.waitFor("Ship it?")

	c.press("q", "carry on in the background")
	c.press("b")
	c.awaitExit()
	touch("unasked")
	p.waitFor("command: touch unasked")
	p.mu.Lock()
	dialog := regexp.MustCompile(`"id":"([^"]+)","method":"confirm"[^}]*touch unasked`)
	id := dialog.FindStringSubmatch(strings.Join(p.events, ""))[1]
	p.mu.Unlock()
	_, _ = fmt.Fprintf(p.input, `{"type":"extension_ui_response","id":%q,"cancelled":true}`+"\n", id)
	toolResult(4)
	wantEqual(t, "that the command ran with no console and no answer", ran("unasked"), false)
	p.exit()
	u.awaitApprovals(0)
}

func checkWhatPiSends(t *testing.T, program string) {
	t.Helper()
	u, model := newPiUser(t)
	u.write(".pi/agent/mcp.json", `{}`) // or Pi starts the real Mimir
	var (
		mu   sync.Mutex
		sent strings.Builder
	)
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/health" {
			mu.Lock()
			defer mu.Unlock()
			sent.Write(body)
		}
		if strings.HasPrefix(r.URL.Path, "/tools/") {
			http.Error(w, `{"error":"refused"}`, http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, `{}`)
	}))
	_ = backend.Listener.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", u.mustRun("routes-socket"))
	if err != nil {
		t.Fatal(err)
	}
	backend.Listener = listener
	backend.Start()
	p := u.pi(program, model)
	p.call("mem_save",
		`{"title":"a <private>x<private>y</private>hush</private> b","content":"PKey<Private> c <PRIVATE>hush"}`, "refused")
	p.exit()
	backend.Close()
	all := sent.String()
	wantAbsent(t, all, "hush")
	wantInOrder(t, all, `"a [REDACTED] b"`, `"PKey<Private> c [REDACTED]"`)
}

func livePiSession(t *testing.T, program string) {
	t.Helper()
	u, model := newPiUser(t)
	p := u.pi(program, model)
	long := strings.Repeat("The kiosks cannot share Redis. ", 200) + "THE END"
	p.call("mem_save", `{"title":"Login uses JWTs","content":"`+long+`","type":"decision"}`, "Memory saved:",
		"#2, created")
	p.waitFor("harbor · saved #2")
	wantInOrder(t, strings.Join(model.received("system", "developer"), ""), "mem_search", "skills/mimir/SKILL.md")
	p.call("mem_search", `{"query":"why do we log in with a JWT?"}`, "Found 1 memories",
		"#2 (decision) — Login uses JWTs", "cannot share Redis")
	p.call("mem_get_observation", `{"id":2}`, long)
	p.call("mem_get_observation", `{"id":999}`, "#999 was not found")
	p.call("mem_save_prompt", `{"content":"Revoke tokens next"}`, "Prompt saved")
	p.call("mem_session_summary", `{"content":"By the model."}`, "Session summary saved")
	p.call("mem_context", `{}`, "By the model.", "Login uses JWTs", "Revoke tokens next")

	p.send(`{"type":"compact"}`, `"command":"compact"`)
	p.prompt("go on")
	got := strings.Join(model.received("user"), "\n")
	wantInOrder(t, got, compacted, "## Recovery brief", "Login uses JWTs", "go on")
	p.prompt("/mimir-status")
	p.waitFor("Mimir is online at")
	p.exit()
	wantEqual(t, "times that Pi said memory was offline", p.count("offline"), 0)
	session := query[api.SessionDetail](u, "sessions", "show")
	wantEqual(t, "the session's state", session.State, api.SessionEnded)
	wantEqual(t, "the session's project", session.Project, "harbor")
	wantEqual(t, "the session's prompts", session.Prompts, 9)
	wantInOrder(t, u.mustRun("sessions", "show"), "By the model.", compacted)

	next := u.pi(program, model)
	next.waitFor("Mimir has memory of harbor")
	next.prompt("hello")
	wantAbsent(t, strings.Join(model.received("system", "developer", "user"), ""), "JWT")
	next.prompt("/mimir-recovery " + session.ID)
	next.prompt("take it up")
	wantInOrder(t, strings.Join(model.received("user"), "\n"), "## Recovery brief", compacted, "go on", "take it up")
	next.exit()

	reopened := u.pi(program, model, session.Reopen[1:]...)
	reopened.prompt("again")
	if !slices.Contains(model.received("user"), "go on") {
		t.Errorf("%v: got the messages %q, want those of the old session", session.Reopen, model.received("user"))
	}
	u.eventually("the session is live again", func() bool {
		return query[api.SessionDetail](u, "sessions", "show", session.ID).State == api.SessionLive
	})
	_ = reopened.process.Process.Kill()
	_ = reopened.process.Wait()
	state := query[api.SessionDetail](u, "sessions", "show", session.ID).State
	wantEqual(t, "the session's state after a kill", state, api.SessionAbandoned)
}
