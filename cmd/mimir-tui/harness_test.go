package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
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

var waitLimit = flag.Duration("wait", 2*time.Minute, "how long a test waits for a condition before it fails")

// TestMain lets the test binary stand in for mimir-tui, background owners included.
func TestMain(m *testing.M) {
	engine.ServeIfSandbox()
	if name := os.Getenv(asHost); name != "" {
		playHost(name)
	}
	if callsFile := os.Getenv(asServer); callsFile != "" {
		playServer(callsFile)
	}
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// user runs mimir-tui in a home folder of its own, in which nothing runs yet.
type user struct {
	testing.TB
	home    string
	folder  string // the working folder of commands, if it is not this package's
	program string // the binary, if it is not the test's own
	env     []string
	model   *modeltest.Server
	timeout time.Duration // the deadline of each wait
}

// echo is a model that replies "re: " and the prompt.
func echo(_ context.Context, call modeltest.Call) modeltest.Reply {
	return modeltest.Say("re: " + call.Prompt)
}

// newUser makes the test parallel, and returns a user whose model follows the script.
func newUser(t *testing.T, script modeltest.Script) *user {
	t.Helper()
	t.Parallel()
	model := modeltest.Start(t, script)
	u := newUserAt(t, model.URL)
	u.model = model
	return u
}

// newUserAt returns a user whose model server is at modelURL. Any owner that is left at the end of the test is killed.
func newUserAt(t testing.TB, modelURL string) *user {
	t.Helper()
	u := &user{TB: t, home: t.TempDir(), timeout: *waitLimit}
	u.env = []string{
		asProgram + "=1",
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + u.home,
		"TMPDIR=" + u.home,
		"TERM=xterm-256color",
		"OLLAMA_HOST=" + modelURL,
		"XDG_CONFIG_HOME=" + u.home + "/config",
		"XDG_DATA_HOME=" + u.home + "/data",
		"GORACE=atexit_sleep_ms=0",
		"MIMIR_PORT=0",
		"ENGRAM_PORT=0",
	}
	t.Cleanup(func() {
		if pid := u.status().PID; pid != 0 {
			u.kill(pid)
		}
		if crash, _ := os.ReadFile(u.home + "/data/mimir/serve.err"); bytes.Contains(crash, []byte("goroutine ")) {
			t.Errorf("got a stack trace from a background owner, want none:\n%s", crash)
		}
	})
	return u
}

// command returns a command that runs mimir-tui as this user.
func (u *user) command(args ...string) *exec.Cmd {
	self, _ := os.Executable()
	command := exec.CommandContext(context.WithoutCancel(u.Context()), cmp.Or(u.program, self), args...)
	command.Env = u.env
	command.Dir = u.folder
	return command
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

// start starts a command, and returns it with the function that waits for it.
func (u *user) start(stdin string, args ...string) (*os.Process, func() result) {
	var stdout, stderr bytes.Buffer
	command := u.command(args...)
	command.Stdin = strings.NewReader(stdin)
	command.Stdout = &stdout
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		u.Fatal(err)
	}
	kill := func() { _ = command.Process.Kill() }
	u.Cleanup(kill)
	return command.Process, func() result {
		deadline := time.AfterFunc(u.timeout, kill)
		defer deadline.Stop()
		_ = command.Wait()
		return result{stdout: stdout.String(), stderr: stderr.String(), code: command.ProcessState.ExitCode()}
	}
}

// run runs a command to its end, whether it succeeds or not.
func (u *user) run(args ...string) result {
	_, wait := u.start("", args...)
	return wait()
}

// mustRun runs a command that has to succeed, and returns its trimmed output.
func (u *user) mustRun(args ...string) string {
	u.Helper()
	r := u.run(args...)
	if r.code != 0 {
		u.Fatalf("%v: got %+v, want exit code 0", args, r)
	}
	return strings.TrimSpace(r.stdout)
}

// query runs a command with --json, and decodes its output.
func query[T any](u *user, args ...string) (out T) {
	u.Helper()
	if err := json.Unmarshal([]byte(u.mustRun(append(args, "--json")...)), &out); err != nil {
		u.Fatal(err)
	}
	return out
}

func (u *user) status() api.Status { return query[api.Status](u, "status") }

func (u *user) show(id string) api.RunDetail { return query[api.RunDetail](u, "runs", "show", id) }

// eventually polls until a condition holds, and ends the test at the user's timeout.
func (u *user) eventually(what string, holds func() bool) {
	u.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(u.timeout); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitApprovals waits until exactly count approvals are pending, and returns them.
func (u *user) awaitApprovals(count int) (approvals []api.Approval) {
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
	if pid <= 0 {
		u.Fatalf("got the PID %d, want a process to kill", pid)
	}
	mustSucceed(u, syscall.Kill(pid, syscall.SIGKILL))
}

// write writes a file in the user's home, and returns its path.
func (u *user) write(name, text string) string {
	path := filepath.Join(u.home, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		u.Fatal(err)
	}
	return path
}

// read returns the text of a file in the user's home, or nothing if there is no such file.
func (u *user) read(name string) string {
	text, _ := os.ReadFile(u.home + "/" + name)
	return string(text)
}

// agent is the SDK's own MCP client, on the stdio of `mimir-tui mcp`.
type agent struct {
	*sdk.ClientSession
	t testing.TB
}

// connect starts `mimir-tui mcp` with args, and connects to it with a version of the protocol.
func (u *user) connect(protocol string, args ...string) (agent, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "test-agent"}, nil)
	transport := &sdk.CommandTransport{
		Command:           u.command(slices.Concat([]string{"mcp"}, args)...),
		TerminateDuration: time.Second,
	}
	session, err := client.Connect(u.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	if err == nil {
		u.Cleanup(func() { _ = session.Close() })
	}
	return agent{ClientSession: session, t: u.TB}, err
}

// agent connects an MCP client, or ends the test.
func (u *user) agent(args ...string) agent {
	u.Helper()
	a, err := u.connect("2025-06-18", args...)
	if err != nil {
		u.Fatal(err)
	}
	return a
}

// reply is the decoded JSON that a tool or a route answered.
type reply struct{ value any }

// at returns the text of the value at a dotted path, or "null" if there is none.
func (r reply) at(path string) string {
	value, _ := jsonval.Descend(r.value, path)
	return jsonval.Text(value)
}

func (r reply) String() string { return jsonval.Text(r.value) }

// toolCall makes the parameters of a call. arguments is a format for JSON, which values fill in.
func toolCall(tool, arguments string, values ...any) *sdk.CallToolParams {
	return &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, values...))}
}

// call calls a tool that answers in JSON, and checks that isError agrees with the answer.
func (a agent) call(tool, arguments string, values ...any) reply {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), toolCall(tool, arguments, values...))
	if err != nil {
		a.t.Errorf("%s: %v", tool, err)
		return reply{}
	}
	value, _ := jsonval.Decode([]byte(result.Content[0].(*sdk.TextContent).Text))
	r := reply{value}
	succeeded := r.at("ok") == "true" || r.at("success") == "true"
	if result.IsError == succeeded {
		a.t.Errorf("%s: got isError %t, want %t, with %v", tool, result.IsError, !succeeded, value)
	}
	if result.StructuredContent == nil {
		a.t.Errorf("%s: got only the text %v, want structured content too", tool, value)
	}
	return r
}

// callText calls a tool that has to succeed, and returns its text.
func (a agent) callText(tool, arguments string, values ...any) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), toolCall(tool, arguments, values...))
	if err != nil {
		a.t.Errorf("%s: %v", tool, err)
		return ""
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		a.t.Errorf("%s: got the error %s, want success", tool, text)
	}
	if result.StructuredContent == nil {
		a.t.Errorf("%s: got only the text %s, want structured content too", tool, text)
	}
	return text
}

// createGraph creates the graph in a file, which has to give no warnings.
func (a agent) createGraph(file string) {
	a.t.Helper()
	spec, _ := os.ReadFile(file)
	mustAt(a.t, a.call("graph_create", `{"spec":%s}`, spec), "data.warnings", "[]")
}

// skipIfShort is for a test of large sizes, which takes minutes under the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it tests large sizes")
	}
}
