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

// runningOptions returns the options with which this command would run another program.
func (c command) runningOptions() []string {
	options := runningOptions[c.baseName()]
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
			if _, runsProgram := findOption(c[1:], c.runningOptions()); !runsProgram && !c.isRunner() {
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
