package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

const (
	sweepFile  = "../../docs/examples/sweep.json"
	reviewFile = "../../docs/examples/review.json"
	asProgram  = "RUN_AS_MIMIR"
)

// The exit codes that docs/commands.md promises.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// TestMain lets the test binary stand in for mimir-tui, background owners included.
func TestMain(m *testing.M) {
	engine.ServeIfSandbox()
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// user is somebody with a home folder of their own, in which nothing runs yet.
type user struct {
	testing.TB
	home     string
	folder   string // the working one, if it is not this package's
	env      []string
	model    *modeltest.Server
	patience time.Duration
}

func echo(_ context.Context, call modeltest.Call) modeltest.Reply {
	return modeltest.Say("re: " + call.Prompt)
}

func newUser(t *testing.T, script modeltest.Script) *user {
	t.Helper()
	t.Parallel()
	model := modeltest.Start(t, script)
	u := userOf(t, model.URL)
	u.model = model
	return u
}

func userOf(t testing.TB, modelURL string) *user {
	t.Helper()
	u := &user{TB: t, home: t.TempDir(), patience: 2 * time.Minute}
	u.env = []string{
		asProgram + "=1", "PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "TMPDIR=" + u.home, "TERM=xterm-256color", "OLLAMA_HOST=" + modelURL,
		"XDG_CONFIG_HOME=" + u.home + "/config", "XDG_DATA_HOME=" + u.home + "/data", "GORACE=atexit_sleep_ms=0", "MIMIR_PORT=0", "ENGRAM_PORT=0",
	}
	t.Cleanup(func() {
		if pid := u.status().PID; pid != 0 {
			u.kill(pid)
		}
		if crash, _ := os.ReadFile(u.home + "/data/mimir/serve.err"); bytes.Contains(crash, []byte("goroutine ")) {
			t.Errorf("a background owner said:\n%s", crash)
		}
	})
	return u
}

func (u *user) command(args ...string) *exec.Cmd {
	self, _ := os.Executable()
	command := exec.CommandContext(context.WithoutCancel(u.Context()), self, args...)
	command.Env, command.Dir = u.env, u.folder
	return command
}

type result struct {
	stdout, stderr string
	code           int
}

// begin starts a command, and returns it with the function that waits for it.
func (u *user) begin(stdin string, args ...string) (*os.Process, func() result) {
	var stdout, stderr bytes.Buffer
	command := u.command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Start(); err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { _ = command.Process.Kill() })
	return command.Process, func() result {
		defer time.AfterFunc(u.patience, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	}
}

func (u *user) try(args ...string) result {
	_, wait := u.begin("", args...)
	return wait()
}

func (u *user) do(args ...string) string {
	u.Helper()
	r := u.try(args...)
	if r.code != 0 {
		u.Fatalf("%v: %+v", args, r)
	}
	return strings.TrimSpace(r.stdout)
}

func query[T any](u *user, args ...string) (out T) {
	u.Helper()
	if err := json.Unmarshal([]byte(u.do(append(args, "--json")...)), &out); err != nil {
		u.Fatal(err)
	}
	return out
}

func (u *user) status() api.Status { return query[api.Status](u, "status") }

func (u *user) show(id string) api.RunDetail { return query[api.RunDetail](u, "runs", "show", id) }

func (u *user) eventually(what string, holds func() bool) {
	u.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(u.patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting until %s", what)
		}
	}
}

// pending waits until this many approvals do.
func (u *user) pending(count int) (approvals []api.Approval) {
	u.Helper()
	u.eventually(fmt.Sprint(count, " approvals wait"), func() bool {
		approvals = query[api.Approvals](u, "approvals", "list").Pending
		return len(approvals) == count
	})
	return approvals
}

// kill ends an owner that this user's commands started, with no warning.
func (u *user) kill(pid int) {
	u.Helper()
	if pid <= 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
		u.Fatalf("there is no process %d to kill", pid)
	}
}

func (u *user) write(name, text string) string {
	path := filepath.Join(u.home, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		u.Fatal(err)
	}
	return path
}

// agent is the SDK's own MCP client, on the stdio of `mimir-tui mcp`.
type agent struct {
	*sdk.ClientSession
	t testing.TB
}

func (u *user) connect(protocol string, args ...string) (agent, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "test-agent"}, nil)
	transport := &sdk.CommandTransport{Command: u.command(slices.Concat([]string{"mcp"}, args)...), TerminateDuration: time.Second}
	session, err := client.Connect(u.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	if err == nil {
		u.Cleanup(func() { _ = session.Close() })
	}
	return agent{session, u.TB}, err
}

func (u *user) agent(args ...string) agent {
	u.Helper()
	a, err := u.connect("2025-06-18", args...)
	if err != nil {
		u.Fatal(err)
	}
	return a
}

// reply is a tool's envelope.
type reply struct{ value any }

func (r reply) at(path string) string {
	value, _ := jsonval.Descend(r.value, path)
	return jsonval.Text(value)
}

func toolCall(tool, arguments string, values ...any) *sdk.CallToolParams {
	return &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, values...))}
}

func (a agent) call(tool, arguments string, values ...any) reply {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), toolCall(tool, arguments, values...))
	if err != nil {
		a.t.Errorf("%s: %v", tool, err)
		return reply{}
	}
	value, _ := jsonval.Decode([]byte(result.Content[0].(*sdk.TextContent).Text))
	if r := (reply{value}); result.IsError == (r.at("ok") == "true" || r.at("success") == "true") || result.StructuredContent == nil {
		a.t.Errorf("%s: isError is %v with %v", tool, result.IsError, value)
	}
	return reply{value}
}

// say calls a memory tool, and returns its text.
func (a agent) say(tool, arguments string, values ...any) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), toolCall(tool, arguments, values...))
	if err != nil {
		a.t.Errorf("%s: %v", tool, err)
		return ""
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError || result.StructuredContent == nil {
		a.t.Errorf("%s: %s", tool, text)
	}
	return text
}

func (a agent) create(file string) {
	a.t.Helper()
	spec, _ := os.ReadFile(file)
	if created := a.call("graph_create", `{"spec":%s}`, spec); created.at("data.warnings") != "[]" {
		a.t.Fatal(created)
	}
}

// skipIfShort is for a test of large sizes, which takes minutes under the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it tests large sizes")
	}
}
