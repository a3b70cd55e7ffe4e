// Package tmux finds the pane in which a process runs, shows it, types into it, and opens windows.
package tmux

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mimir/engine/internal/proc"
)

const commandTimeout = 5 * time.Second

// Server is one tmux server.
type Server struct {
	// Socket is empty for the user's default server.
	Socket string
	// Environment is that of the tmux command. It decides which tmux runs, and the PATH of a new window.
	Environment []string
}

// SocketIn returns the socket of the server under which an environment was made, or nothing.
func SocketIn(environment []string) string {
	socket, _, _ := strings.Cut(proc.Lookup(environment, "TMUX"), ",")
	return socket
}

// For returns the server that a user with this environment means: the one that they are in, or else the default.
// It is not found unless it is running.
func For(ctx context.Context, environment []string) (_ Server, isFound bool) {
	server := Server{Socket: SocketIn(environment), Environment: environment}
	_, err := server.run(ctx, "", "has-session")
	return server, err == nil
}

// Command returns the command line of a tmux command for this server.
func (s Server) Command(arguments ...string) []string {
	if s.Socket == "" {
		return slices.Concat([]string{"tmux"}, arguments)
	}
	return slices.Concat([]string{"tmux", "-S", s.Socket}, arguments)
}

// run runs one tmux command, with some text as its input. Its error has tmux's own words.
func (s Server) run(ctx context.Context, input string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	program, isInstalled := proc.FindProgram("tmux", s.Environment)
	if !isInstalled {
		return "", errors.New("tmux is not installed")
	}

	arguments = slices.Clone(arguments)
	for i, argument := range arguments {
		if start, endsCommand := strings.CutSuffix(argument, ";"); endsCommand {
			arguments[i] = start + `\;`
		}
	}
	// With -u, tmux prints titles as they are in any locale.
	command := slices.Concat([]string{program, "-u"}, s.Command(arguments...)[1:])
	var complaint strings.Builder
	output, err := proc.Output(ctx, proc.Spec{
		Command: command, Dir: "/", Env: s.Environment, Stdin: strings.NewReader(input), Stderr: &complaint, Detached: true,
	})
	if err != nil && complaint.Len() > 0 {
		err = errors.New("tmux: " + strings.TrimSpace(complaint.String()))
	}
	return output, err
}

// OpenWindow runs a command in a new window in the background. It returns the window's place, such as main:3, and the
// command's process.
func (s Server) OpenWindow(
	ctx context.Context, name, folder string, command []string,
) (place string, pid int, _ error) {
	literal := strings.NewReplacer("#", "##").Replace // tmux expands formats in these two
	open := []string{"new-window", "-d", "-P", "-F", "#{pane_pid} #S:#I", "-n", literal(name), "-c", literal(folder)}
	// tmux gives a command of one word to a shell, and runs a longer one directly.
	opened, err := s.run(ctx, "", slices.Concat(open, []string{"--", "env"}, command)...)
	if err != nil {
		return "", 0, err
	}
	number, place, _ := strings.Cut(strings.TrimSpace(opened), " ")
	pid, err = strconv.Atoi(number)
	return place, pid, err
}

// Pane is the pane in which a process runs.
type Pane struct {
	Server
	// ID is the pane's lasting name, such as %3, and Title what its program calls it.
	ID, Title string

	terminal string // the path of its device
	process  proc.Status
	// ignoresKeys says that tmux would take keys for itself, or would give them to other panes too.
	ignoresKeys bool
}

// PaneOf returns the pane that has the terminal of a process. What the process inherited names only the server, since
// an inherited pane may be another program's.
func PaneOf(ctx context.Context, pid int, environment []string) (_ Pane, isFound bool) {
	status, isRunning := proc.Inspect(pid)
	server := Server{Socket: SocketIn(proc.EnvironmentOf(pid)), Environment: environment}
	if !isRunning || status.Terminal == 0 || !filepath.IsAbs(server.Socket) {
		return Pane{}, false
	}

	const format = "#{pane_id} #{pane_tty} #{pane_dead}#{pane_synchronized}#{pane_input_off} #{pane_title}"
	listed, _ := server.run(ctx, "", "list-panes", "-a", "-F", format) // a server that has gone has no panes
	for line := range strings.Lines(listed) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
		if len(fields) == 4 && !strings.HasPrefix(fields[2], "1") && deviceOf(fields[1]) == status.Terminal {
			pane := Pane{Server: server, ID: fields[0], Title: fields[3], terminal: fields[1], process: status}
			pane.ignoresKeys = strings.Contains(fields[2], "1")
			return pane, true
		}
	}
	return Pane{}, false
}

func deviceOf(path string) uint64 {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0
	}
	return uint64(stat.Rdev) //nolint:unconvert // its type depends on the system
}

// Show switches to the pane in the client from which the server's environment comes.
func (p Pane) Show(ctx context.Context) error {
	for _, command := range []string{"select-window", "select-pane", "switch-client"} {
		_, err := p.run(ctx, "", command, "-t", p.ID)
		if err != nil && !strings.Contains(err.Error(), "no current client") { // whoever attaches next sees the pane
			return err
		}
	}
	return nil
}

// Screen returns the text that the pane's program shows.
func (p Pane) Screen(ctx context.Context) (string, error) {
	return p.run(ctx, "", "capture-pane", "-p", "-t", p.ID)
}

// CheckTyping says why what is typed in the pane might not go to its process, and to that alone. It is nil if it would.
func (p Pane) CheckTyping() error {
	status, isRunning := proc.Inspect(p.process.PID)
	switch {
	case !isRunning || status.Start != p.process.Start:
		return errors.New("it has exited")
	case !status.IsForeground:
		return errors.New("it is suspended or in the background, so another program has its pane")
	case p.ignoresKeys:
		return errors.New("its pane is synchronised with others, or has its input switched off")
	case !p.isRaw():
		return errors.New("it is not reading its keyboard")
	case p.hasChildOnTerminal():
		return errors.New("it has handed its pane to another program, such as an editor")
	}
	return nil
}

// isRaw reports whether a program reads the terminal key by key. Otherwise typed lines wait for whatever reads next.
func (p Pane) isRaw() bool {
	device, err := os.OpenFile(p.terminal, os.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	modes, err := unix.IoctlGetTermios(int(device.Fd()), proc.GetTermios)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

// hasChildOnTerminal reports whether a child of the process has the terminal as its input, as $EDITOR does.
func (p Pane) hasChildOnTerminal() bool {
	_, isFound := p.childOnTerminal()
	return isFound
}

func (p Pane) childOnTerminal() (_ proc.Status, isFound bool) {
	for _, pid := range proc.AllPIDs() {
		status, _ := proc.Inspect(pid)
		if status.Parent == p.process.PID && proc.InputOf(pid) == p.terminal {
			return status, true
		}
	}
	return proc.Status{}, false
}

// OfInnermostProcess returns the pane as that of the program to which its process, such as a launcher, handed the
// terminal.
func (p Pane) OfInnermostProcess() Pane {
	for {
		child, isFound := p.childOnTerminal()
		if !isFound {
			return p
		}
		p.process = child
	}
}

// Press presses keys that have tmux's names, such as Escape and C-u.
func (p Pane) Press(ctx context.Context, keys ...string) error {
	if err := p.prepare(ctx); err != nil {
		return err
	}
	_, err := p.run(ctx, "", slices.Concat([]string{"send-keys", "-t", p.ID, "--"}, keys)...)
	return err
}

// Paste gives the process a text as a paste, so that none of it is taken for a key.
func (p Pane) Paste(ctx context.Context, text string) error {
	if err := p.prepare(ctx); err != nil {
		return err
	}
	buffer := "mimir-" + rand.Text()
	if _, err := p.run(ctx, text, "load-buffer", "-b", buffer, "-"); err != nil {
		return err
	}
	_, err := p.run(ctx, "", "paste-buffer", "-d", "-p", "-b", buffer, "-t", p.ID)
	return err
}

// prepare checks the pane again, and leaves tmux's copy mode, which would take the keys.
func (p Pane) prepare(ctx context.Context) error {
	if err := p.CheckTyping(); err != nil {
		return err
	}
	_, err := p.run(ctx, "", "copy-mode", "-q", "-t", p.ID)
	return err
}
