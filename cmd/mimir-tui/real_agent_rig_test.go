//go:build real

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// deadProxy is a loopback port at which nothing listens. It keeps the agents from calling their makers.
const deadProxy = "http://127.0.0.1:1"

// agentRig is a user with five real coding agents, which run in a private tmux server against a scripted model.
// The working folder is the git repository ~/shop.
type agentRig struct {
	*user
	model   *agentModel
	root    string // holds the home, the built mimir-tui and tmux's socket
	program string // the built mimir-tui
	windows []*tmuxWindow
}

// newAgentRig returns a rig in which no agent runs yet, and none is set up to use Mimir.
func newAgentRig(t *testing.T) *agentRig {
	t.Helper()
	for _, program := range []string{"node", "npm", "tmux", "git", "bash", "ps"} {
		if _, err := exec.LookPath(program); err != nil {
			skipLoudly(t, program+" is not on the PATH")
		}
	}
	agentCommands := installAgents(t)

	// Cleanups run last first: the agents end, then Mimir's owner and the model, and then the files go.
	r := &agentRig{root: shortTempDir(t), model: startAgentModel(t)}
	r.program = filepath.Join(r.root, "bin", "mimir-tui")
	mustExecute(t, ".", nil, "go", "build", "-o", r.program, ".")
	r.user = newUserAt(t, deadProxy)
	r.makeHome(agentCommands)
	r.makeRepository()
	r.configureClaudeCode()
	r.configureCodex()
	r.configurePi()
	r.configureGemini()
	r.configureOpenCode()
	t.Cleanup(r.killCodexDaemon)
	r.startTmux()
	return r
}

// shortTempDir is like t.TempDir, with a path that is short enough for the sockets in it.
func shortTempDir(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "rig")
	mustSucceed(t, err)
	t.Cleanup(func() { wantNoError(t, os.RemoveAll(folder)) })
	resolved, err := filepath.EvalSymlinks(folder) // the agents trust a folder by its real path
	mustSucceed(t, err)
	return resolved
}

// mustExecute runs a program that has to succeed, and returns its output. A nil env is the test's own environment.
func mustExecute(t testing.TB, folder string, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	command.Dir = folder
	command.Env = env
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, output, stderr.String())
	}
	return strings.TrimSpace(string(output))
}

// makeHome replaces the user's home and environment.
//
// Codex gives an MCP server little more than HOME and PATH. So Mimir's folders are in their default places, and its
// settings are in a file.
func (r *agentRig) makeHome(agentCommands string) {
	r.home = filepath.Join(r.root, "home")
	temporary := filepath.Join(r.root, "tmp") // Codex refuses a home inside TMPDIR
	mustSucceed(r, os.Mkdir(temporary, 0o700))
	r.env = []string{
		asProgram + "=1",
		"PATH=" + strings.Join([]string{filepath.Dir(r.program), agentCommands, os.Getenv("PATH")}, ":"),
		"HOME=" + r.home,
		"TMPDIR=" + temporary,
		"TERM=xterm-256color",
		"LANG=C.UTF-8",
		"SHELL=/bin/bash",
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		r.env = append(r.env, name+"="+deadProxy)
	}
	r.env = append(r.env, "NO_PROXY=127.0.0.1,localhost,::1", "no_proxy=127.0.0.1,localhost,::1")
	r.write(".config/mimir/config.toml", fmt.Sprintf("port = 0\nengram-port = 0\nbase-url = %q\n", deadProxy))
	// A user looks for the stack trace of a crashed owner in ~/data.
	mustSucceed(r, os.Symlink(".local/share", filepath.Join(r.home, "data")))
}

func (r *agentRig) makeRepository() {
	r.folder = filepath.Dir(r.write("shop/README.md", "# Shop\n"))
	r.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
	r.git("init", "--initial-branch", "main")
	r.git("add", ".")
	r.git("commit", "--message", "Open the shop")
}

// git runs git in the working folder.
func (r *agentRig) git(args ...string) {
	r.Helper()
	mustExecute(r, r.folder, r.env, "git", args...)
}

// mustRun is the user's mustRun with the built mimir-tui. `setup` writes its own path into an agent's settings, and
// the test binary would run the tests when Codex starts it with no RUN_AS_MIMIR.
func (r *agentRig) mustRun(args ...string) string {
	r.Helper()
	return mustExecute(r, r.folder, r.env, r.program, args...)
}

// tmux runs a command of the rig's tmux server. A new window gets its PATH from this client, not from the server.
func (r *agentRig) tmux(args ...string) string {
	r.Helper()
	return mustExecute(r, r.folder, r.env, "tmux", slices.Concat([]string{"-S", r.root + "/tmux"}, args)...)
}

const tmuxConfig = `set -g default-size 160x48
set -g status off
set -g escape-time 0
set -g remain-on-exit on
set -g default-terminal screen-256color
`

// plainShell reads no profile, which could change the PATH.
var plainShell = []string{"bash", "--noprofile", "--norc"}

func (r *agentRig) startTmux() {
	config := r.write("tmux.conf", tmuxConfig)
	r.tmux(slices.Concat([]string{"-f", config, "new-session", "-d", "-s", "rig"}, plainShell)...)
	r.Cleanup(func() {
		defer r.tmux("kill-server")
		for _, w := range r.windows {
			if r.Failed() {
				r.Logf("the screen of %s (%s):\n%s", w.name, w.pane, w.screen())
			}
			w.killForeground()
		}
		// Mimir opens windows too, whose agents would go on writing to the home after the server has gone.
		for pane := range strings.Lines(r.tmux("list-panes", "-a", "-F", "#{?pane_dead,,#{pane_pid}}")) {
			if pid, _ := strconv.Atoi(strings.TrimSpace(pane)); pid > 1 {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
			}
		}
		if r.Failed() {
			r.Logf("the model's prompts: %q", r.model.Prompts())
		}
	})
}

// killCodexDaemon ends the daemon that this home's Codex terminals share, and its updater. Both outlive the terminals.
func (r *agentRig) killCodexDaemon() {
	for _, name := range []string{"daemon-updater.pid", "daemon.pid"} {
		var record struct{ PID int }
		_ = json.Unmarshal([]byte(r.read(".codex/app-server-daemon/"+name)), &record)
		// The daemon runs from a copy in the home, which tells it from a process that has been given its PID since.
		if record.PID > 1 && strings.Contains(processField(record.PID, "args"), r.home) {
			_ = syscall.Kill(-record.PID, syscall.SIGKILL)
		}
	}
	// Their sockets are outside the home, which only has links to them.
	links, _ := filepath.Glob(r.home + "/.codex/app-server-*/*.sock")
	for _, link := range links {
		if socket, err := os.Readlink(link); err == nil {
			_ = os.Remove(socket)
		}
	}
}
