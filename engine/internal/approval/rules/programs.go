package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file has what rules know of particular programs. The lists cannot be complete: a rule for a program trusts that
// program, and these only keep the common ways of running something else from passing as the program's own work.

// runners run the command or the script that their arguments give, or change what later commands on the line mean.
// No pattern allows one.
var runners = strings.Fields(`
	sh bash dash zsh ksh fish csh tcsh busybox eval exec source . command builtin trap fc compgen complete jobs bind
	env sudo doas su runuser xargs parallel nohup nice ionice timeout time watch setsid stdbuf chroot flock unshare
	nsenter strace script caffeinate noglob nocorrect repeat coproc emulate sched zargs autoload zmodload -
	alias unalias hash enable set setopt unsetopt shopt unset export declare typeset local readonly let read mapfile
	readarray getopts print wait pushd popd chdir`)

// launchers run the program that follows these words, in an environment of the project's.
var launchers = strings.Split("npx,bunx,uvx,uv run,uv tool run,poetry run,pipenv run,pdm run,hatch run,pipx run,"+
	"pixi run,conda run,bundle exec,npm exec,npm x,pnpm exec,pnpm dlx,yarn exec,yarn dlx,mise exec,direnv exec", ",")

// inlineCodeOptions are the options with which an interpreter runs its next argument as code.
var inlineCodeOptions = map[string][]string{
	"python": {"-c"}, "python3": {"-c"}, "ruby": {"-e"}, "perl": {"-e", "-E"}, "php": {"-r"},
	"node": {"-e", "-p", "--eval", "--print"}, "bun": {"-e", "-p", "--eval", "--print"},
}

// runningOptions are, for each program, the options and subcommands with which it runs a program that they name.
var runningOptions = map[string][]string{
	"find": {"-exec", "-execdir", "-ok", "-okdir"},
	"fd":   {"-x", "-X", "--exec", "--exec-batch"},
	"rg":   {"--pre", "--hostname-bin"},
	"sort": {"--compress-program"},
	"tar":  {"-I", "-F", "--use-compress-program", "--to-command", "--checkpoint-action", "--info-script"},
	"make": {"-E", "--eval", "SHELL", ".SHELLFLAGS"},
	"go":   {"-exec", "-toolexec", "-vettool", "--exec", "--toolexec", "--vettool"},
	"npm":  {"--script-shell", "--node-options"},
	"git": {
		"--config", "--config-env", "--exec", "--exec-path", "--upload-pack", "--receive-pack", "--extcmd",
		"--open-files-in-pager", "foreach", "filter-branch",
	},
	// These evaluate the subscript of a variable's name, which can hold a substitution.
	"printf": {"-v"},
	"test":   {"-v"},
}

// gitRunningOptions adds the short options of git's subcommands. Elsewhere the same letters are harmless.
var gitRunningOptions = map[string][]string{
	"rebase": {"-x"}, "difftool": {"-x"}, "grep": {"-O"}, "clone": {"-u", "-c"}, "bisect": {"run"},
}

// unguardedOptions are the options with which a program of the starter set writes, or reads what its arguments do not
// name.
var unguardedOptions = map[string][]string{
	"find": {"-delete", "-fls", "-fprint", "-fprint0", "-fprintf", "-files0-from", "-L", "-follow"},
	"grep": {"-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories"},
	"rg": {
		"-u", "-.", "-L", "-g", "-z", "--unrestricted", "--hidden", "--follow", "--glob", "--iglob", "--search-zip",
		"--no-ignore", "--no-ignore-vcs", "--no-ignore-dot", "--no-ignore-parent", "--no-ignore-global",
	},
	"wc":  {"--files0-from"},
	"ls":  {"-L", "--dereference"},
	"git": {"--output", "--ext-diff", "--no-index"},
}

func (c command) baseName() string { return filepath.Base(c.program()) }

func (c command) isRunner() bool { return slices.Contains(runners, c.baseName()) }

// launcherLength counts the words of the launcher with which a command begins. It is zero if there is none.
func (c command) launcherLength() int {
	for _, launcher := range launchers {
		words := strings.Fields(launcher)
		hasText := func(w word, text string) bool { return w.text == text }
		if words[0] == c.baseName() && len(c) >= len(words) && slices.EqualFunc(c[1:len(words)], words[1:], hasText) {
			return len(words)
		}
	}
	return 0
}

// whyItRunsMore says how a command runs a program or code that its first few words, which a rule names, leave open.
// It is empty if the command does no such thing.
func (c command) whyItRunsMore(named int) string {
	if option, found := findOption(c[named:], c.runningOptions()); found {
		return "with " + option + " it can run another program"
	}
	length := c.launcherLength()
	switch {
	case length == 0 || named == len(c):
		return ""
	case named <= length:
		return c[:length].String() + " can run any program"
	case c[length:].isRunner():
		return c[length:].program() + " can run any program"
	}
	return c[length:].whyItRunsMore(named - length)
}

// runningOptions returns the options with which this command would run another program.
func (c command) runningOptions() []string {
	options := runningOptions[c.baseName()]
	if len(c) > 1 && strings.HasPrefix(c[1].text, "-") && c[1].text != "-m" { // after a script, options are its own
		options = slices.Concat(options, inlineCodeOptions[c.baseName()])
	}
	if c.baseName() != "git" {
		return options
	}
	for _, w := range c[1:] {
		options = slices.Concat(options, gitRunningOptions[w.text])
	}
	if len(c) > 1 && strings.HasPrefix(c[1].text, "-") { // git's own options come before the subcommand
		options = slices.Concat(options, []string{"-c"})
	}
	return options
}

// findOption returns the first of some words that is, or may expand to, one of the options.
func findOption(words []word, options []string) (found string, _ bool) {
	for _, w := range words {
		mayBeAnyOption := w.expands && strings.IndexAny(w.text, "*?[-") == 0
		for _, option := range options {
			if mayBeAnyOption || isOption(w.text, option) {
				return w.text, true
			}
		}
	}
	return "", false
}

// isOption reports whether an argument gives an option: with a value, abbreviated, or among other short options.
func isOption(argument, option string) bool {
	name, _, _ := strings.Cut(argument, "=")
	isLong := strings.HasPrefix(name, "--")
	switch {
	case strings.HasPrefix(option, "--"):
		return isLong && len(name) > len("--") && strings.HasPrefix(option, name)
	case len(option) == len("-x"):
		return !isLong && strings.HasPrefix(name, "-") && strings.Contains(name, option[1:])
	}
	return name == option
}

// withInnerCommands adds to some commands those that their runners may run. It errs towards too many, since it serves
// the rules that deny or ask.
func withInnerCommands(commands []command) []command {
	const maxDepth, maxArguments = 4, 32
	all := slices.Clone(commands)
	for depth := 0; depth < maxDepth && len(commands) > 0; depth++ {
		var scripted []command
		for _, c := range commands {
			if c.whyItRunsMore(1) == "" && !c.isRunner() {
				continue
			}
			for i := 1; i < min(len(c), maxArguments); i++ {
				all = append(all, c[i:])
				if strings.ContainsAny(c[i].text, " \t\n;|&") {
					scripted = append(scripted, parseLine(c[i].text).commands...)
				}
			}
		}
		all = append(all, scripted...)
		commands = scripted
	}
	return all
}
