package host

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
)

// Setup says how a host is to run Mimir.
type Setup struct {
	// Binary is the path of the Mimir program.
	Binary string
	// DataDir is empty if Mimir would find its data folder by itself.
	DataDir string
	// KeyVariables and SettingVariables name the environment variables that Mimir needs when the host starts it.
	KeyVariables, SettingVariables []string
	// Options holds the options that the user chose, by name. An option that is missing stays as it is.
	Options map[string]bool
	// Remove removes Mimir from the host.
	Remove bool
}

const allowMemory = "allow-memory"

// AllowMemoryOption is the option of a host that asks permission for each MCP tool. See Setup.AllowedTools.
func AllowMemoryOption(title string) Option {
	const effect = "use memory and ask you questions with no permission prompt"
	return Option{
		Name:     allowMemory,
		Usage:    "let " + title + " " + effect,
		Question: "May " + title + " " + effect + "?",
		Hint:     "--" + allowMemory + " would let " + title + " " + effect + ".",
	}
}

// AllowedTools names the tools that the host may call without asking. With Remove, they are the tools to take off
// its list.
func (s Setup) AllowedTools() []string {
	if !s.Options[allowMemory] && !s.Remove {
		return nil
	}
	return MemoryTools()
}

// MemoryTools names the tools with which an agent uses memory and asks questions.
func MemoryTools() []string {
	return append([]string{"ask_operator", "ask_operator_wait", api.HistoryTool}, api.LeanMemory...)
}

// Arguments returns the arguments of a Mimir command, with --data-dir added if it is needed.
func (s Setup) Arguments(command ...string) []string {
	if s.DataDir == "" {
		return command
	}
	return append(command, "--data-dir", s.DataDir)
}

// LeanServerArguments returns the arguments that start an MCP server with the lean toolset.
func (s Setup) LeanServerArguments() []string { return s.Arguments("mcp", "--tools", "lean") }

// ServerArguments returns the arguments that start the MCP server. It keeps the flags in existing, which is the list
// now in the host's settings, and adds the flags that are missing.
func (s Setup) ServerArguments(existing any, tools string) []string {
	arguments := []string{"mcp"}
	if listed, _ := existing.([]any); len(listed) > 0 && listed[0] == "mcp" {
		for _, argument := range listed[1:] {
			arguments = append(arguments, fmt.Sprint(argument))
		}
	}

	if indexOfFlag(arguments, "--tools") < 0 {
		arguments = append(arguments, "--tools", tools)
	}
	if s.DataDir == "" {
		return arguments
	}
	i := indexOfFlag(arguments, "--data-dir")
	if i < 0 {
		return append(arguments, "--data-dir", s.DataDir)
	}
	if arguments[i] == "--data-dir" && i+1 < len(arguments) {
		arguments[i+1] = s.DataDir // otherwise the server and the hooks would use different folders
	}
	return arguments
}

func indexOfFlag(arguments []string, flag string) int {
	return slices.IndexFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, flag) })
}

// ConfigFolder returns the folder that an environment variable names, or else a path in the home folder.
func ConfigFolder(variable string, inHome ...string) string {
	home, _ := os.UserHomeDir() // without a home folder the path is relative, which the user sees in the diff
	return cmp.Or(os.Getenv(variable), filepath.Join(home, filepath.Join(inHome...)))
}

// IsInstalled reports whether a host's folder exists, or its program is on the PATH.
func IsInstalled(folder, program string) bool {
	if _, err := os.Stat(folder); err == nil {
		return true
	}
	_, err := exec.LookPath(program)
	return err == nil
}
