package rules

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/store"
)

// maxFolders bounds the folders that a line's commands may run in. Each cd can double them, since it may fail.
const maxFolders = 16

// whyHidden says what keeps the rules from seeing all that a line runs. It is empty if nothing does.
func (l commandLine) whyHidden() string {
	if l.obstacle != "" {
		return "rules cannot see through " + l.obstacle
	}
	if i := slices.IndexFunc(l.commands, command.isRunner); i >= 0 {
		return "rules cannot see through " + l.commands[i].program() + ", which can run or change other commands"
	}
	return ""
}

// permissionToRun allows a line if a rule allows each of its commands, and all of them run in the work tree.
func (s Set) permissionToRun(c call, line commandLine) (verdict Verdict) {
	if why := line.whyHidden(); why != "" {
		return asks("%s", why)
	}
	folders, staysInside := c.foldersOf(line)
	if !staysInside {
		return asks("it changes to a folder that is outside the project, or that cannot be told")
	}

	for _, simple := range line.commands {
		if simple.program() == "cd" && len(folders) == 1 {
			continue // it changes to the folder that it is in
		}
		rule, whyNot := s.ruleFor(c, simple, folders)
		if whyNot != "" {
			return asks("%s", whyNot)
		}
		verdict.add(rule, simple.String())
	}
	if len(verdict.Rules) == 0 {
		return asks("no rule allows %s", line.commands[0])
	}
	return verdict
}

// ruleFor returns the rule that allows a simple command, or else why none does.
func (s Set) ruleFor(c call, simple command, folders []string) (_ store.Rule, whyNot string) {
	for _, rule := range s.with(api.EffectAllow, api.ActionRun) {
		pattern, err := parsePattern(rule.Pattern)
		if err != nil || !pattern.matches(simple) {
			continue
		}
		objection := simple.whyItRunsMore(len(pattern.words))
		switch {
		case objection != "":
		case rule.Target != "" && len(folders) > 1:
			objection = "the rule holds in one folder, and the line changes folder"
		case rule.Guarded:
			objection = s.objectionOfGuard(c, simple, folders)
		}
		if objection == "" {
			return rule, ""
		}
		whyNot = fmt.Sprintf("%s does not cover %s: %s", label(rule), simple, objection)
	}
	return store.Rule{}, cmp.Or(whyNot, "no rule allows "+simple.String())
}

// foldersOf returns every folder in which one of a line's commands may run, with its links followed.
func (c call) foldersOf(line commandLine) (folders []string, staysInside bool) {
	var moves []word
	for _, name := range folderArguments {
		if _, folder := c.input.Text(name); folder != "" {
			moves = append(moves, word{text: folder, expands: !isPlainPath(folder)})
		}
	}
	for _, simple := range line.commands {
		if simple.program() != "cd" {
			continue
		}
		if len(simple) != 2 || strings.IndexAny(simple[1].text, "-+") == 0 {
			return nil, false
		}
		moves = append(moves, simple[1])
	}

	// A shell takes .. from the path as it was typed, so those paths are followed along with the real ones.
	spellings := []string{c.Folder}
	folders = []string{followLinks(c.Folder)}
	for _, move := range moves {
		for _, from := range slices.Clone(spellings) {
			typed := absolute(from, move.text)
			spellings = appendNew(spellings, filepath.Clean(typed), followLinks(typed))
			folders = appendNew(folders, resolutionsOf(typed)...)
		}
		if move.expands || len(spellings) > maxFolders {
			return nil, false
		}
	}
	isOutside := func(folder string) bool { return c.Root == "" || !workspace.Within(c.Root, folder) }
	return folders, !slices.ContainsFunc(folders[1:], isOutside)
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
