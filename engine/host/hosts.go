// Package host sets coding agents up to use Mimir. It adds to what is
// configured, and can take out again exactly what it added.
package host

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/textual"
)

//go:embed guidance.md
var guidance string

// Setup says what an agent is to be given.
type Setup struct {
	Binary string
	// DataDir is empty where Mimir would find its folder by itself.
	DataDir string
	// KeyVariables and SettingVariables name the environment variables that a Mimir needs if the agent starts it.
	KeyVariables, SettingVariables []string
	// Allowed names the tools that the agent may call without asking, or with Remove no longer.
	Allowed []string
	// Gate says whether Pi asks before it runs a command or changes a file. Nil leaves that as it is.
	Gate *bool
	// Remove takes Mimir out.
	Remove bool
}

func (s Setup) arguments(first ...string) []string {
	if s.DataDir == "" {
		return first
	}
	return append(first, "--data-dir", s.DataDir)
}

// serverArguments keeps the flags that the user gave the server, and adds those that it lacks.
func (s Setup) serverArguments(given any, tools string) []string {
	listed, _ := given.([]any)
	arguments := []string{"mcp"}
	if len(listed) > 0 && listed[0] == "mcp" {
		for _, argument := range listed[1:] {
			arguments = append(arguments, fmt.Sprint(argument))
		}
	}
	for _, flag := range [][2]string{{"--tools", tools}, {"--data-dir", s.DataDir}} {
		i := slices.IndexFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, flag[0]) })
		switch {
		case flag[1] == "":
		case i < 0:
			arguments = append(arguments, flag[:]...)
		case flag[0] == "--data-dir" && arguments[i] == flag[0] && i+1 < len(arguments): // or it would part from the hooks'
			arguments[i+1] = s.DataDir
		}
	}
	return arguments
}

var ownURL = regexp.MustCompile(`^http://(127\.0\.0\.1|localhost|\[::1\])[:/]`)

// checkOwn refuses the entry of a remote server that only shares Mimir's name.
func checkOwn(url any) error {
	if address, given := url.(string); given && !ownURL.MatchString(address) {
		return errors.New(`it has another server that is named "mimir", and needs another name for that`)
	}
	return nil
}

// hook is the shell's command line for an agent's hooks.
func (s Setup) hook(agent string) string {
	return textual.CommandLine(append([]string{s.Binary}, s.arguments("hook", agent)...))
}

// Agent is a coding agent that Mimir can set up.
type Agent struct {
	Name, Title string
	// Dir is the folder of its settings.
	Dir string
	// Next says what its user has to do afterwards.
	Next string

	program   string
	plan      func(*plan, Setup)
	binary    func() string
	obstacles func() []string
}

// Agents lists them, with the folders that they would use now.
func Agents() []Agent { return []Agent{claudeCode(), codex(), pi()} }

func folder(variable string, inHome ...string) string {
	home, _ := os.UserHomeDir() // with none, the path that is shown says so
	return cmp.Or(os.Getenv(variable), filepath.Join(append([]string{home}, inHome...)...))
}

// Found reports whether the agent is installed, or has ever run.
func (a Agent) Found() bool {
	_, noFolder := os.Stat(a.Dir)
	_, noProgram := exec.LookPath(a.program)
	return noFolder == nil || noProgram == nil
}

// Binary returns the Mimir that the agent is set up to run, or nothing.
func (a Agent) Binary() string { return a.binary() }

// Obstacles names each setting of the agent that keeps it from using what was set up, with its fix.
// Each is a sentence that goes on from the agent's title.
func (a Agent) Obstacles() []string {
	if a.obstacles == nil || a.Binary() == "" {
		return nil
	}
	return a.obstacles()
}

// Plan returns what would change, and changes nothing.
func (a Agent) Plan(setup Setup) (Changes, error) {
	var p plan
	a.plan(&p, setup)
	return p.changes, p.fault
}
