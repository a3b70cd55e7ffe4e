//go:build real

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	sideReply       = "Shop work" // for titles and summaries
	unscriptedReply = "Done."
	failureMessage  = "credit balance is too low"

	// What each reply claims to have used.
	inputTokensPerReply  = 12000
	outputTokensPerReply = 300
)

// agentModel is a scripted model for the coding agents. Each agent has a path of its own, which speaks its API.
//
// The model keeps no position in a script. It finds the user's latest prompt in a request, and counts the results of
// tools that follow it. So a retried request gets the same step again, and one script serves any number of sessions.
type agentModel struct {
	url string

	mu       sync.Mutex
	scripts  []turnScript
	prompts  []string
	requests int
	held     int
	bodies   []string
}

// turnScript is what the model does after a prompt that contains some text.
type turnScript struct {
	text  string
	steps []modelStep
}

// modelStep is one step of a script. It has either a gate or a reply.
type modelStep struct {
	gate  <-chan struct{}
	reply func(tools agentTools) modelReply
}

// modelReply is a failure, a call of a tool, or else text.
type modelReply struct {
	fails bool
	call  *modelCall
	text  string
}

// modelCall is a call of one of an agent's tools.
type modelCall struct {
	name      string
	arguments any
	namespace string // only for Codex
	rawInput  string // only for Codex, in place of arguments
}

// agentTools makes calls with the names and arguments that one agent gives its tools.
type agentTools struct {
	command func(line string) modelCall
	write   func(path, text string) modelCall
	mimir   func(tool string, arguments json.RawMessage) modelCall
}

// say replies with text, which ends the turn.
func say(text string) modelStep {
	return modelStep{reply: func(agentTools) modelReply { return modelReply{text: text} }}
}

// runCommand runs a shell command. Codex asks to run it outside its sandbox.
func runCommand(line string) modelStep {
	return callStep(func(tools agentTools) modelCall { return tools.command(line) })
}

// writeFile creates a file with the agent's own tool for that.
func writeFile(path, text string) modelStep {
	return callStep(func(tools agentTools) modelCall { return tools.write(path, text) })
}

// callTool calls a tool of the MCP server named mimir, with arguments in JSON.
func callTool(tool, arguments string) modelStep {
	return callStep(func(tools agentTools) modelCall { return tools.mimir(tool, json.RawMessage(arguments)) })
}

func callStep(makeCall func(agentTools) modelCall) modelStep {
	return modelStep{reply: func(tools agentTools) modelReply {
		call := makeCall(tools)
		return modelReply{call: &call}
	}}
}

// holdUntil blocks a request until the gate is closed or the agent cancels. The next step then answers the request.
func holdUntil(gate <-chan struct{}) modelStep { return modelStep{gate: gate} }

// fail answers with HTTP 400 and failureMessage.
func fail() modelStep {
	return modelStep{reply: func(agentTools) modelReply { return modelReply{fails: true} }}
}

// modelRequest is a request in one of the APIs.
type modelRequest interface {
	// turn returns how far the conversation has come.
	turn() agentTurn
	// isSide reports whether the agent wants a title or a summary, and not the next step of a turn.
	isSide() bool
	// answer writes a reply that is text or a call.
	answer(w http.ResponseWriter, reply modelReply)
}

// agentTurn is the user's latest prompt, and the number of tools' results that follow it.
type agentTurn struct {
	prompt  string
	results int
}

// agentsOwnTexts are the beginnings of texts that agents and Mimir send in the user's role.
var agentsOwnTexts = []string{"<", "[Request interrupted", "# AGENTS.md", "## Recovery brief", "Tool loaded."}

// addUserText starts a new turn, if the user typed the text.
func (t *agentTurn) addUserText(text string) {
	text = strings.TrimSpace(text)
	startsWith := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	if text != "" && !slices.ContainsFunc(agentsOwnTexts, startsWith) {
		*t = agentTurn{prompt: text}
	}
}

func startAgentModel(t *testing.T) *agentModel {
	t.Helper()
	m := &agentModel{}
	mux := http.NewServeMux()
	mux.Handle("POST /claude/v1/messages", serveAPI[messagesRequest](m, claudeTools))
	mux.Handle("POST /codex/v1/responses", serveAPI[responsesRequest](m, codexTools))
	mux.Handle("POST /pi/v1/chat/completions", serveAPI[chatRequest](m, piTools))
	mux.Handle("POST /opencode/v1/chat/completions", serveAPI[chatRequest](m, openCodeTools))
	mux.HandleFunc("POST /gemini/v1beta/models/{method}", func(w http.ResponseWriter, r *http.Request) {
		_, method, _ := strings.Cut(r.PathValue("method"), ":")
		switch method {
		case "streamGenerateContent":
			serveAPI[geminiRequest](m, geminiTools)(w, r)
		case "generateContent":
			serveAPI[geminiWholeRequest](m, geminiTools)(w, r)
		default:
			http.NotFound(w, r)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections() // which ends the requests that are held
		server.Close()
	})
	m.url = server.URL
	return m
}

// On scripts the turn after any prompt that contains text. If several scripts match, the one added last is used.
// A request with no script, or past the end of its script, gets unscriptedReply.
func (m *agentModel) On(text string, steps ...modelStep) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts = append(m.scripts, turnScript{text: text, steps: steps})
}

// Prompts returns the prompt of each request that began a turn, in order. A retried request counts again.
func (m *agentModel) Prompts() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.prompts)
}

// Requests returns how many requests have arrived, apart from those for titles and summaries.
func (m *agentModel) Requests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests
}

// TakeBodies returns all that the agents have sent since it was last called.
func (m *agentModel) TakeBodies() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	bodies := strings.Join(m.bodies, "\n")
	m.bodies = nil
	return bodies
}

func (m *agentModel) recordBody(body string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies = append(m.bodies, body)
}

// Held returns how many requests wait at a gate.
func (m *agentModel) Held() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held
}

// serveAPI returns the handler for an agent whose requests are of the type R.
func serveAPI[R modelRequest](m *agentModel, tools agentTools) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a body that was cut off is not JSON
		m.recordBody(string(body))
		var request R
		if err := json.Unmarshal(body, &request); err != nil {
			refuseRequest(w, err.Error())
			return
		}
		if request.isSide() {
			request.answer(w, modelReply{text: sideReply})
			return
		}
		reply := m.nextStep(r.Context(), request.turn()).reply(tools)
		if reply.fails {
			refuseRequest(w, failureMessage)
			return
		}
		request.answer(w, reply)
	}
}

// nextStep waits at the gates that are due, and returns the step that answers a request.
func (m *agentModel) nextStep(ctx context.Context, turn agentTurn) modelStep {
	toSkip := turn.results
	for _, step := range m.recordRequest(turn) {
		switch {
		case step.reply != nil && toSkip == 0:
			return step
		case step.reply != nil:
			toSkip--
		case toSkip == 0:
			m.hold(ctx, step.gate)
		}
	}
	return say(unscriptedReply)
}

// recordRequest notes that a request has arrived, and returns the script of its turn.
func (m *agentModel) recordRequest(turn agentTurn) []modelStep {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	if turn.results == 0 {
		m.prompts = append(m.prompts, turn.prompt)
	}
	for _, script := range slices.Backward(m.scripts) {
		if strings.Contains(turn.prompt, script.text) {
			return script.steps
		}
	}
	return nil
}

func (m *agentModel) hold(ctx context.Context, gate <-chan struct{}) {
	m.addHeld(1)
	defer m.addHeld(-1)
	select {
	case <-gate:
	case <-ctx.Done():
	}
}

func (m *agentModel) addHeld(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held += change
}

// refuseRequest answers with an error whose shape all four APIs accept.
func refuseRequest(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%q}}`, message)
}

// sendEvent writes a server-sent event, whose name may be empty.
func sendEvent(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		_, _ = fmt.Fprintf(w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encodeJSON(data))
}

func encodeJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a script's arguments are not JSON
	}
	return string(text)
}

func newModelID(prefix string) string { return prefix + "_" + rand.Text() }

// contentParts is the content of a message, which an API may also give as a plain string.
type contentParts []contentPart

type contentPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (c *contentParts) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = contentParts{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]contentPart)(c))
}

// roleMessage is a message of Anthropic's Messages or of chat completions.
type roleMessage struct {
	Role    string
	Content contentParts
}

// latestTurn finds the turn in such messages. The result of a tool is a part in one API, and a role in the other.
func latestTurn(messages []roleMessage) (turn agentTurn) {
	for _, message := range messages {
		if message.Role == "tool" {
			turn.results++
		}
		if message.Role != "user" {
			continue
		}
		for _, part := range message.Content {
			if part.Type == "tool_result" {
				turn.results++
			}
			turn.addUserText(part.Text)
		}
	}
	return turn
}
