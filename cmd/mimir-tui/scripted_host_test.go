package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
)

// asHost holds the name under which the test binary plays a coding agent.
const asHost = "RUN_AS_HOST"

// scriptedHost speaks the Agent Client Protocol. It obeys the lines of a prompt that start with "do ", or with its name
// and " does ". It appends what it hears to ~/heard-NAME, and every session that it opens has the same id.
type scriptedHost struct {
	name       string
	connection *sdk.Connection
	connected  chan struct{}
	cancel     atomic.Pointer[context.CancelFunc]
	calls      int
}

type object = map[string]any

func playHost(name string) {
	h := &scriptedHost{name: name, connected: make(chan struct{})}
	h.connection = sdk.NewConnection(h.handle, os.Stdout, os.Stdin)
	close(h.connected)
	<-h.connection.Done()
	os.Exit(0)
}

func (h *scriptedHost) note(format string, args ...any) {
	file, _ := os.OpenFile(os.Getenv("HOME")+"/heard-"+h.name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	defer file.Close()
	fmt.Fprintf(file, format+"\n", args...)
}

func (h *scriptedHost) handle(ctx context.Context, method string, parameters json.RawMessage) (any, *sdk.RequestError) {
	<-h.connected
	switch method {
	case sdk.AgentMethodInitialize:
		return object{"protocolVersion": 1, "agentCapabilities": object{"loadSession": true}}, nil
	case sdk.AgentMethodSessionNew, sdk.AgentMethodSessionLoad:
		if h.name == "signed-out" {
			return nil, sdk.NewRequestError(-32000, "Authentication required", nil)
		}
		h.note("%s %s", method, parameters)
		return object{"sessionId": "one"}, nil
	case sdk.AgentMethodSessionCancel:
		h.note("cancelled")
		(*h.cancel.Load())()
		return nil, nil
	case sdk.AgentMethodSessionPrompt:
		var request sdk.PromptRequest
		_ = json.Unmarshal(parameters, &request)
		turn, cancel := context.WithCancel(ctx)
		defer cancel()
		h.cancel.Store(&cancel)
		reason := h.takeTurn(turn, request.Prompt[0].Text.Text)
		usage := object{"inputTokens": 900, "outputTokens": 100, "totalTokens": 1000}
		return object{"stopReason": reason, "usage": usage}, nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (h *scriptedHost) takeTurn(ctx context.Context, prompt string) sdk.StopReason {
	h.note("prompt: %s", prompt)
	reply := "Done by " + h.name + "."
	switch {
	case strings.HasPrefix(prompt, "Plan this request"):
		prompt = ""
		reply = `{"tasks": [{"id": "a", "title": "Write it", "prompt": "Go.\ndo write planned.txt yes"}]}`
	case strings.HasPrefix(prompt, "Review the task"):
		prompt = "do write by-reviewer.txt no"
		reply = `{"passed": true, "score": 90, "feedback": "Fine."}`
	}
	for line := range strings.Lines(prompt) {
		order, isForAll := strings.CutPrefix(strings.TrimSpace(line), "do ")
		order, isOwn := strings.CutPrefix(order, h.name+" does ")
		if (isForAll || isOwn) && ctx.Err() == nil {
			h.obey(ctx, order)
		}
	}
	if ctx.Err() != nil {
		return sdk.StopReasonCancelled
	}
	h.update(object{"sessionUpdate": "agent_message_chunk", "content": sdk.TextBlock(reply)})
	return sdk.StopReasonEndTurn
}

func (h *scriptedHost) obey(ctx context.Context, order string) {
	verb, rest, _ := strings.Cut(order, " ")
	switch verb {
	case "write":
		name, text, _ := strings.Cut(rest, " ")
		path, _ := filepath.Abs(name)
		diff := []object{{"type": "diff", "path": path, "newText": text + "\n"}}
		write := func() { _ = os.WriteFile(path, []byte(text+"\n"), 0o600) }
		h.call(ctx, object{"kind": "edit", "content": diff}, true, write)
	case "run", "run-unasked":
		run := func() { _ = exec.CommandContext(ctx, "sh", "-c", rest).Run() }
		h.call(ctx, object{"kind": "execute", "rawInput": object{"command": rest}}, verb == "run", run)
	case "spend":
		h.update(object{"sessionUpdate": "usage_update", "used": json.Number(rest), "size": 1e6})
	case "hang":
		<-ctx.Done()
	case "babble":
		fmt.Print(strings.Repeat("<html>not a message</html>\n", 2000))
		<-ctx.Done()
	case "die":
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(3)
	}
}

func (h *scriptedHost) call(ctx context.Context, call object, asks bool, do func()) {
	h.calls++
	id := fmt.Sprint("call-", h.calls)
	call["sessionUpdate"] = "tool_call"
	call["toolCallId"] = id
	call["title"] = "A call"
	call["status"] = "in_progress"
	h.update(call)

	status := "failed"
	if !asks || h.ask(ctx, id) {
		do()
		status = "completed"
	}
	h.update(object{"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status})
}

func (h *scriptedHost) ask(ctx context.Context, id string) (isAllowed bool) {
	options := []object{
		{"optionId": "always", "name": "Always", "kind": "allow_always"},
		{"optionId": "once", "name": "Once", "kind": "allow_once"},
		{"optionId": "no", "name": "No", "kind": "reject_once"},
	}
	request := object{"sessionId": "one", "toolCall": object{"toolCallId": id}, "options": options}
	answer, err := sdk.SendRequest[sdk.RequestPermissionResponse](
		h.connection, ctx, sdk.ClientMethodSessionRequestPermission, request)
	return err == nil && answer.Outcome.Selected != nil && answer.Outcome.Selected.OptionId == "once"
}

func (h *scriptedHost) update(update object) {
	notification := object{"sessionId": "one", "update": update}
	_ = h.connection.SendNotification(context.Background(), sdk.ClientMethodSessionUpdate, notification)
}
