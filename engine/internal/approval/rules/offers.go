package rules

import (
	"path/filepath"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
	"mimir/store"
)

// maxRulesInOffer keeps an offer short enough to be read.
const maxRulesInOffer = 6

// Offers returns the rules that would allow a request from now on, for each scope, the default scope first.
// It reads only the request, so the offers that are shown are the offers that a decision picks from.
func Offers(request store.Request) []api.OfferScope {
	c, _ := callOf(request)
	if !c.canBecomeRule() {
		return nil
	}

	var offers []api.OfferScope
	for _, scope := range c.scopes() {
		offer := api.OfferScope{Scope: scope, Exact: c.exactRules(scope), Wider: c.widerRules(scope)}
		for _, rules := range [][]store.Rule{offer.Exact, offer.Wider} {
			for i := range rules {
				rules[i] = Place(rules[i], scope, c.Ask)
			}
		}
		offers = append(offers, offer)
	}
	return offers
}

func (c call) scopes() []api.Scope {
	scopes := []api.Scope{api.ScopeProject, api.ScopeEverywhere}
	// What is harmless in a subfolder, such as rm -r *, may not be at the top.
	isCommand := c.input["command"] != nil && !c.isOnFiles()
	if isCommand && c.Target != c.Root && c.Folder != c.Home {
		scopes = slices.Insert(scopes, 0, api.ScopeFolder)
	}
	if c.Session != "" {
		scopes = append(scopes, api.ScopeSession)
	}
	return scopes
}

// Place makes a rule hold in a scope, as seen from where an agent asked.
func Place(rule store.Rule, scope api.Scope, ask store.Ask) store.Rule {
	if scope == api.ScopeEverywhere {
		return rule
	}
	rule.Home = ask.Home
	rule.Project = ask.Project
	rule.Repository = ask.Repository
	if scope == api.ScopeSession {
		rule.Session = ask.Session
	}
	if scope == api.ScopeFolder {
		rule.Home = ask.Folder
		rule.Target = ask.Target
	}
	return rule
}

func allow(action api.Action, pattern string) store.Rule {
	return store.Rule{Effect: api.EffectAllow, Action: action, Pattern: pattern}
}

// exactRules allow the same words or the same files to any agent. Where no pattern can say that, the rule has the
// call's own arguments.
func (c call) exactRules(scope api.Scope) (rules []store.Rule) {
	if c.Action == api.ActionRun {
		commands := c.plainCommands()
		if len(commands) == 1 && !slices.ContainsFunc(commands[0], func(w word) bool { return w.expands }) {
			return []store.Rule{allow(api.ActionRun, commands[0].String())}
		}
	}
	if c.isOnFiles() && len(c.Paths) > 0 && len(c.Paths) <= maxRulesInOffer {
		for _, path := range c.Paths {
			rules = append(rules, allow(c.Action, c.patternIn(scope, path)))
		}
		return rules
	}

	rule := store.Rule{Effect: api.EffectAllow, Tool: c.Tool, Subject: c.exactSubject()}
	if name, _ := c.input.Path(); name != "" && c.input["command"] == nil {
		rule.Target = c.Target
	}
	return []store.Rule{rule}
}

// plainCommands returns the commands of a line that patterns can allow, without a cd to the folder that it is in.
func (c call) plainCommands() []command {
	line := c.line()
	_, folder := c.input.Text(folderArguments...)
	if line.whyHidden() != "" || folder != "" && folder != c.Folder {
		return nil
	}
	return slices.DeleteFunc(line.commands, command{{text: "cd"}, {text: c.Folder}}.equals)
}

func (c command) equals(other command) bool { return slices.Equal(c, other) }

func (c call) patternIn(scope api.Scope, path string) string {
	if scope == api.ScopeEverywhere {
		return path
	}
	return patternOf(c.Root, path)
}

// widerRules allow the prefixes of a line's commands, the folder of a file, a host, or a tool with any arguments.
func (c call) widerRules(scope api.Scope) []store.Rule {
	switch {
	case c.ReadsSecrets:
		return nil
	case c.Action == api.ActionRun:
		return c.prefixRules()
	case c.isOnFiles():
		if folder := c.commonFolder(); folder != "" {
			return []store.Rule{allow(c.Action, asFolder(c.patternIn(scope, folder)))}
		}
	case c.Action == api.ActionFetch && c.host() != "":
		return []store.Rule{allow(api.ActionFetch, c.host())}
	case c.Action == api.ActionCall && c.input["command"] == nil:
		return []store.Rule{allow(api.ActionCall, c.Tool)}
	}
	return nil
}

// prefixRules returns a rule for each command of a line, or none if any command has no prefix to offer.
func (c call) prefixRules() (rules []store.Rule) {
	for _, simple := range c.plainCommands() {
		prefix, isOffered := prefixOf(simple)
		if !isOffered {
			return nil
		}
		rule := allow(api.ActionRun, prefix.String())
		rule.Guarded = slices.Contains(StarterPatterns, rule.Pattern)
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if len(rules) > maxRulesInOffer {
		return nil
	}
	return rules
}

// commonFolder returns the folder to offer for a call's files: the agent's own if they are all under it, or else the
// folder of the first. It is empty if that leaves a file out, or is as wide as the home folder.
func (c call) commonFolder() string {
	if len(c.Paths) == 0 {
		return ""
	}
	for _, folder := range []string{c.RealFolder, filepath.Dir(c.Paths[0])} {
		isOutside := func(path string) bool { return !workspace.Within(folder, path) }
		if repository.IsWorkFolder(folder) && !slices.ContainsFunc(c.Paths, isOutside) {
			return folder
		}
	}
	return ""
}
