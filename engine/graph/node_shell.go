package graph

import (
	"regexp"
	"strings"
	"time"

	"mimir/engine/jsonval"
)

// TypeShell is the type of a node that runs a command.
const TypeShell NodeType = "shell"

const defaultShellMS = 600_000

func init() {
	declare(Declaration{
		Type:    TypeShell,
		Summary: "Runs a confined command, and gives {exit_code, passed, output}.",
		Details: "The command runs with `sh`, and waits for the operator's approval unless a rule allows it. It has no " +
			"placeholders: values reach it in `env` and `stdin`. `output` has what it printed and its errors, and of " +
			"more than 24 KB the start and the end. The node completes whatever the exit code is, so that a router " +
			"can look at it.",
		Fields: []ConfigField{
			{Name: "command", Type: textValue, InPrimer: true, Description: "The command."},
			{
				Name: "command_input", Type: keyValue,
				Description: "In place of `command`: the member of the run's input that is the whole command. No node " +
					"can change that.",
			},
			{
				Name: "env", Type: objectValue, InPrimer: true,
				Description: "Variables to add, by name. Their values take placeholders.",
			},
			{Name: "stdin", Type: textValue, Description: "The command's input, which takes placeholders."},
			{Name: "network", Type: flagValue, Default: false, Description: "Asks for the network."},
			{Name: "unconfined", Type: flagValue, Default: false, Description: "Asks to run with no confinement."},
			{Name: "must_pass", Type: flagValue, Default: false, Description: "Fails the node unless the exit code is 0."},
			{
				Name: "check_only", Type: flagValue, Default: false,
				Description: "For a test in a worktree: what the command changes there is taken back. The node fails, " +
					"and runs nothing, if the worktree's step failed and left no work.",
			},
			{
				Name: "timeout_ms", Type: millisValue, Default: defaultShellMS,
				Description: "The command is then killed, and its exit code is 124.",
			},
			workspaceField,
			inputKeyField,
			outputKeyField,
		},
		Traits: Traits{TakesSlot: true, External: true, PassesResultOn: true},
		read:   readsConfig((*Vertex).readShell),
	})
}

// Shell is the settings of a node that runs a command.
type Shell struct {
	// Command is empty if the member CommandInput of the run's input has it.
	Command, CommandInput string
	// Env and Stdin may hold placeholders.
	Env                           map[string]string
	Stdin                         string
	Network, Unconfined, MustPass bool
	CheckOnly                     bool
	Timeout                       time.Duration
	Workspace                     Workspace
	InputKey                      string
	OutputKey                     string // empty as for an LLM
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// bracedName matches what would be a placeholder in a prompt, and is not a variable of the shell.
	bracedName = regexp.MustCompile(`(?:^|[^$@%^\\{])\{\{? ?([\pL_][\pL\pN_.-]*) ?\}`)
)

func (v *Vertex) readShell(config field) *Shell {
	shell := &Shell{
		Command:      config.get("command").text(""),
		CommandInput: v.read(config.get("command_input"), ""),
		Env:          map[string]string{},
		Stdin:        config.get("stdin").text(""),
		Network:      config.get("network").flag(),
		Unconfined:   config.get("unconfined").flag(),
		MustPass:     config.get("must_pass").flag(),
		CheckOnly:    config.get("check_only").flag(),
		Timeout:      config.get("timeout_ms").millis(defaultShellMS, 1),
		Workspace:    readWorkspace(config),
		InputKey:     v.readInput(config.get("input_key")),
		OutputKey:    v.output(config),
	}
	v.tools = []string{commandTool}
	v.readPlaceholders(config.get("stdin"), shell.Stdin)
	for name, f := range config.get("env").members() {
		if !variableName.MatchString(name) {
			f.fail("is not the name of a variable; use letters, digits and _")
		}
		shell.Env[name] = scalarText(f)
		v.readPlaceholders(f, shell.Env[name])
	}

	if (strings.TrimSpace(shell.Command) == "") == (shell.CommandInput == "") {
		config.fail("needs either a command or a command_input")
	}
	if match := bracedName.FindStringSubmatch(shell.Command); match != nil {
		config.c.commands = append(config.c.commands, config.get("command"))
	}
	return shell
}

// scalarText reads a text, or a number or a flag as its text.
func scalarText(f field) string {
	switch f.value.(type) {
	case map[string]any, []any, string:
		return f.text("")
	}
	return jsonval.Text(f.value)
}

// checkCommands looks for a placeholder in each command, where it would stay as it is. The same braces may be meant for
// a program such as awk, so only the name of a key that is known counts as one for certain.
func (c *compiler) checkCommands() {
	const advice = `is not filled in, since a value never becomes part of a command; set env to {NAME: "{%[1]s}"}, ` +
		`and write "$NAME"`
	for _, f := range c.commands {
		for _, match := range bracedName.FindAllStringSubmatch(f.text(""), -1) {
			key, _, _ := strings.Cut(match[1], ".")
			if key == InputName || key == ItemKey || c.plan.written[key] {
				f.fail("{%s} "+advice, match[1])
			} else {
				f.warn("if {%s} is meant as a placeholder, it "+advice, match[1])
			}
		}
	}
}
