package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/hooks"
	"mimir/engine/internal/proc"
)

const (
	promptEvent    = "UserPromptSubmit"
	interruptEvent = "Interrupt"
	endEvent       = "SessionEnd"
)

var protocol = hooks.Protocol{
	HostName: name,
	Events: []hooks.Event{
		{Name: "SessionStart", Kind: api.EventStart},
		{Name: promptEvent, Kind: api.EventPrompt},
		{Name: "PreToolUse", Kind: api.EventCall, Mode: hooks.Async},
		{Name: "PermissionRequest", Kind: hooks.KindPermission},
		{Name: "PostToolUse", Kind: api.EventResult, Mode: hooks.Async},
		{Name: "Stop", Kind: api.EventTurnEnd},
		{Name: interruptEvent, Kind: api.EventInterrupt},
		{Name: endEvent, Kind: api.EventEnd},
	},
	Tools:              tools,
	PromptShown:        api.PromptAfterwards,
	AcceptsEditedInput: false, // Codex refuses such a decision
	Refine:             refine,
	FindProcess:        findProcess,
}

var tools = map[string]api.Action{"Bash": api.ActionRun, "apply_patch": api.ActionEdit}

// Hook implements host.Hooked.
func (Host) Hook() host.Hook { return protocol.Hook() }

// StartCommand implements host.Interactive.
func (Host) StartCommand(prompt string) []string { return host.WithPrompt([]string{name}, prompt) }

// InterruptKeys implements host.Interactive.
func (Host) InterruptKeys() []string { return []string{"Escape"} }

// PromptSigns implements host.Interactive.
func (Host) PromptSigns() string { return "›" }

// HasStarted implements host.EarlyInput. The status line, whose parts have dots between them, comes last.
func (Host) HasStarted(screen string) bool { return strings.Contains(screen, " · ") }

// Tools implements host.Interactive.
func (Host) Tools() map[string]api.Action { return tools }

// SettingsNames implements host.Interactive.
func (Host) SettingsNames() []string { return []string{".codex"} }

// refine drops an end that is not one. The daemon keeps a session for a minute after its terminal has gone. If a new
// terminal resumes the session meanwhile, the daemon reports its end, and reports no start until the next prompt.
func refine(in *hooks.Input) {
	if in.Kind != api.EventEnd || !isDaemon(proc.CommandOf(findRunner().PID)) {
		return
	}
	if isBeingResumed(in.Session, terminalsIn(in.Folder), time.Now()) {
		in.Kind = ""
	}
}

// isBeingResumed reports whether a terminal has just been started with a session's id.
func isBeingResumed(session string, terminals []terminal, now time.Time) bool {
	return slices.ContainsFunc(terminals, func(t terminal) bool {
		return slices.Contains(t.arguments, session) && now.Sub(t.StartedAt) < startupTime
	})
}

// findRunner returns the process of Codex that runs this hook.
func findRunner() api.Process {
	return host.FindAncestor(func(_ int, command []string) bool { return proc.RunsProgram(command, name) })
}

// findProcess returns the terminal of a session. Codex's terminals share one daemon, which runs the hooks, and which
// does not say whose session it is working for. So the terminal is found by its folder and by what it did when.
func findProcess(in hooks.Input) api.Process {
	runner := findRunner()
	if runner.PID == 0 || !isDaemon(proc.CommandOf(runner.PID)) {
		return runner
	}
	if in.Kind == api.EventEnd { // it comes a minute after its terminal has gone
		return api.Process{}
	}
	terminals := terminalsIn(in.Folder)
	owner := certainOwnerOf(in.Session, terminals)
	if owner.PID == 0 && in.Kind == api.EventStart { // it comes with the first prompt, also after /new
		owner = likelyOwnerOf(in.Session, terminals, time.Now())
	}
	return api.Process{PID: owner.PID, Start: owner.Start}
}

func isDaemon(command []string) bool {
	return slices.Contains(command, "app-server") && slices.Contains(command, "--listen") &&
		!slices.Contains(command, "stdio://")
}

// terminal is a process of Codex that a user sits at.
type terminal struct {
	proc.Status
	arguments []string
	// typedAt is when it last read a key. Linux keeps that only to within 8 s.
	typedAt time.Time
}

// terminalsIn lists the terminals of this Codex's daemon that work in a folder.
func terminalsIn(folder string) (terminals []terminal) {
	for _, pid := range proc.AllPIDs() {
		command := proc.CommandOf(pid)
		if len(command) == 0 || filepath.Base(command[0]) != name {
			continue
		}
		status, _ := proc.Inspect(pid)
		usesDaemon := !slices.ContainsFunc(command, func(word string) bool {
			return word == "app-server" || word == "exec" || word == "queue" || word == "--no-daemon"
		})
		isOfThisDaemon := homeOf(proc.EnvironmentOf(pid)) == homeOf(os.Environ())
		if status.Terminal != 0 && usesDaemon && isOfThisDaemon && isSameFolder(folderOf(pid, command), folder) {
			terminals = append(terminals, terminal{Status: status, arguments: command[1:], typedAt: proc.LastInputOf(pid)})
		}
	}
	return terminals
}

func homeOf(environment []string) string { return host.FolderIn(environment, folderVariable, ".codex") }

// folderOf returns the folder that a terminal works in, which a flag may choose.
func folderOf(pid int, command []string) string {
	folder := proc.FolderOf(pid)
	i := slices.IndexFunc(command, func(word string) bool { return word == "-C" || word == "--cd" })
	switch {
	case i < 0 || i+1 == len(command):
		return folder
	case filepath.IsAbs(command[i+1]):
		return command[i+1]
	}
	return filepath.Join(folder, command[i+1])
}

func isSameFolder(first, second string) bool {
	a, errA := os.Stat(first)
	b, errB := os.Stat(second)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

const (
	// startupTime is the longest that a terminal is taken to need between its start and its first session.
	startupTime = time.Minute
	// leastLead is how much later than the others a terminal must have started to be told from them.
	leastLead = 1500 * time.Millisecond
	// typingTime is the longest that the key which sent a prompt can seem to have come before the prompt's hook.
	typingTime = 12 * time.Second
)

// certainOwnerOf returns the terminal that names a session, or the only one that can have it, or else no terminal.
func certainOwnerOf(session string, terminals []terminal) terminal {
	if i := slices.IndexFunc(terminals, func(t terminal) bool { return slices.Contains(t.arguments, session) }); i >= 0 {
		return terminals[i]
	}
	if len(terminals) == 1 {
		return terminals[0]
	}
	return terminal{}
}

// likelyOwnerOf picks the terminal of a session that has just had its first prompt: the only one that has had keys, or
// the one that clearly started last before the session was made. Otherwise it returns no terminal.
func likelyOwnerOf(session string, terminals []terminal, now time.Time) terminal {
	isIdle := func(t terminal) bool { return now.Sub(t.typedAt) > typingTime }
	if active := slices.DeleteFunc(slices.Clone(terminals), isIdle); len(active) == 1 {
		return active[0]
	}

	madeAt := timeOfID(session)
	earlier := slices.DeleteFunc(slices.Clone(terminals), func(t terminal) bool {
		return t.StartedAt.After(madeAt) || slices.ContainsFunc(t.arguments, host.IsUUID)
	})
	slices.SortFunc(earlier, func(a, b terminal) int { return b.StartedAt.Compare(a.StartedAt) })
	switch {
	case len(earlier) == 0 || madeAt.Sub(earlier[0].StartedAt) > startupTime:
		return terminal{}
	case len(earlier) > 1 && earlier[0].StartedAt.Sub(earlier[1].StartedAt) < leastLead:
		return terminal{}
	}
	return earlier[0]
}

// timeOfID returns the time in a version 7 UUID, which is when Codex made the session.
func timeOfID(id string) time.Time {
	if !host.IsUUID(id) {
		return time.Time{}
	}
	milliseconds, _ := strconv.ParseInt(strings.ReplaceAll(id[:13], "-", ""), 16, 64) // they are hexadecimal digits
	return time.UnixMilli(milliseconds)
}
