package rules

import (
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/store"
)

// Set is the standing rules, with the operator's settings on which files are out of their reach.
type Set struct {
	Rules  []store.Rule
	Access workspace.Access
}

// Verdict is what the rules do with a call.
type Verdict struct {
	api.RuleVerdict
	// IsRestricted says that a rule denies the call or asks about it, or might if the call could be read. Such a call is
	// not allowed by any other means, such as a setting or a grant for a run.
	IsRestricted bool
}

func asks(format string, args ...any) Verdict {
	reasons := []string{fmt.Sprintf(format, args...)}
	return Verdict{RuleVerdict: api.RuleVerdict{Effect: api.EffectAsk, Rules: []store.Rule{}, Reasons: reasons}}
}

var verbs = map[api.Effect]string{api.EffectAllow: "allows", api.EffectAsk: "asks about", api.EffectDeny: "denies"}

// add records that a rule decides one part of a call.
func (v *Verdict) add(rule store.Rule, part string) {
	v.Effect = rule.Effect
	v.IsRestricted = rule.Effect != api.EffectAllow
	v.Reasons = append(v.Reasons, fmt.Sprintf("%s %s %s", label(rule), verbs[rule.Effect], part))
	if !slices.Contains(v.Rules, rule) {
		v.Rules = append(v.Rules, rule)
	}
}

func label(rule store.Rule) string {
	return fmt.Sprintf("rule %d (%s, %s)", rule.ID, api.DescribeRule(rule), api.DescribeScope(rule))
}

// Decider names the rules of a verdict, as the history of approvals does.
func (v Verdict) Decider() string {
	var names []string
	for _, rule := range v.Rules {
		names = append(names, fmt.Sprint("rule ", rule.ID))
	}
	return strings.Join(names, ", ")
}

// Decide returns what the rules do with a request that Bind has prepared. Deny wins, then ask, then allow.
func (s Set) Decide(request store.Request) Verdict {
	c, isAboutTool := callOf(request)
	if !isAboutTool {
		return asks("rules decide only calls of tools")
	}
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(rule store.Rule) bool { return !c.isInScopeOf(rule) })

	var line commandLine
	if c.Action == api.ActionRun {
		line = c.line()
	}
	for _, effect := range []api.Effect{api.EffectDeny, api.EffectAsk} {
		if verdict, isDecided := s.restriction(effect, c, line); isDecided {
			return verdict
		}
	}
	if c.Again {
		return asks("the call may have had its effect already, so only you can allow it")
	}

	if c.Unread != "" {
		return asks("the file has contents that the graph has not read, so only you can allow it")
	}

	suspect, isSuspected := s.suspicion(line)
	verdict := s.permission(c, line)
	if isSuspected && !isExact(verdict) {
		return suspect
	}
	return verdict
}

func isExact(v Verdict) bool { return v.Effect == api.EffectAllow && v.Rules[0].Tool != "" }

// isInScopeOf reports whether a rule holds for the call's session and folder. A rule that allows is also bound to the
// copy of the repository in which it was made, and to what its path led to.
func (c call) isInScopeOf(rule store.Rule) bool {
	if rule.Session != "" && rule.Session != c.Session {
		return false
	}
	if rule.Home != "" && rule.Home != c.Home && rule.Home != c.Folder {
		return false
	}
	if rule.Effect != api.EffectAllow {
		return true
	}
	isSameRepository := rule.Repository == "" || rule.Repository == c.Repository
	return isSameRepository && (rule.Target == "" || rule.Target == c.Target)
}

// with returns the rules that have an effect and a pattern for an action.
func (s Set) with(effect api.Effect, action api.Action) []store.Rule {
	return slices.DeleteFunc(slices.Clone(s.Rules), func(rule store.Rule) bool {
		return rule.Effect != effect || rule.Action != action
	})
}

// restriction looks for a rule with this effect that matches any part of a call.
func (s Set) restriction(effect api.Effect, c call, line commandLine) (verdict Verdict, isDecided bool) {
	for _, rule := range s.with(effect, api.ActionCall) {
		if matchesTool(rule.Pattern, c.Tool) {
			verdict.add(rule, c.Tool)
			return verdict, true
		}
	}
	for _, rule := range s.with(effect, c.Action) {
		if part := c.partMatchedBy(rule, line); part != "" {
			verdict.add(rule, part)
			return verdict, true
		}
	}
	return verdict, false
}

// partMatchedBy returns the command, the file or the host of a call that a restricting rule matches, if any.
func (c call) partMatchedBy(rule store.Rule, line commandLine) string {
	switch {
	case c.Action == api.ActionRun:
		pattern, err := parsePattern(rule.Pattern)
		commands := withInnerCommands(line.commands)
		if i := slices.IndexFunc(commands, pattern.matchesAnyPath); i >= 0 && err == nil {
			return commands[i].String()
		}
	case c.isOnFiles():
		for _, path := range slices.Concat(c.Paths, c.namedPaths()) {
			if c.isUnder(rule.Pattern, path) {
				return path
			}
		}
	case c.Action == api.ActionFetch && matchesHost(rule.Pattern, c.host()):
		return c.host()
	}
	return ""
}

// suspicion looks for a restricting rule that may be meant for one of a line's commands, although it matches none.
func (s Set) suspicion(line commandLine) (verdict Verdict, isSuspected bool) {
	hidesCommands := line.obstacle != "" || slices.ContainsFunc(line.commands, command.isRunner)
	for _, rule := range slices.Concat(s.with(api.EffectDeny, api.ActionRun), s.with(api.EffectAsk, api.ActionRun)) {
		pattern, _ := parsePattern(rule.Pattern) // a pattern that a redaction has broken matches nothing
		i := slices.IndexFunc(line.commands, pattern.mayMatch)
		switch {
		case hidesCommands:
			verdict = asks("%s", line.whyHidden())
		case i >= 0:
			verdict = asks("%s may be meant for %s", label(rule), line.commands[i])
		default:
			continue
		}
		verdict.IsRestricted = true
		return verdict, true
	}
	return verdict, false
}

// permission looks for the rules that allow all of a call.
func (s Set) permission(c call, line commandLine) (verdict Verdict) {
	if i := slices.IndexFunc(s.Rules, c.isExactly); i >= 0 {
		verdict.add(c.bindOnFirstUse(s.Rules[i]), "exactly this call")
		return verdict
	}
	switch {
	case c.Action == api.ActionRun:
		return s.permissionToRun(c, line)
	case c.isOnFiles():
		return s.permissionOnFiles(c)
	}

	part := c.Tool
	matches := matchesTool
	if c.Action == api.ActionFetch {
		part = c.host()
		matches = matchesHost
	}
	for _, rule := range s.with(api.EffectAllow, c.Action) {
		if matches(rule.Pattern, part) && !c.ReadsSecrets {
			verdict.add(rule, part)
			return verdict
		}
	}
	return asks("no rule allows %s %s", c.Action, part)
}

// isExactly reports whether a rule with a tool and a subject is for this call. One for a command serves every agent.
func (c call) isExactly(rule store.Rule) bool {
	if rule.Tool == "" {
		return false
	}
	areBothShells := c.Action == api.ActionRun && ActionOf(rule.Tool) == api.ActionRun
	if rule.Tool != c.Tool && !areBothShells {
		return false
	}
	if rule.Subject == "" {
		return c.input["command"] == nil && !c.isOnFiles()
	}
	return rule.Subject == c.exactSubject()
}

// bindOnFirstUse binds to this call a rule that BindEarlier could not bind.
func (c call) bindOnFirstUse(rule store.Rule) store.Rule {
	if rule.Repository != "" || rule.Home == "" {
		return rule
	}
	rule.Repository = c.Repository
	pathArgument, _ := api.InputOf([]byte(rule.Subject)).Path()
	if rule.Home != c.Home || pathArgument != "" {
		rule.Target = c.Target
	}
	return rule
}

func matchesTool(pattern, tool string) bool {
	start, isPrefix := strings.CutSuffix(pattern, "*")
	return tool == pattern || isPrefix && strings.HasPrefix(tool, start)
}

func matchesHost(pattern, host string) bool {
	ending, isSuffix := strings.CutPrefix(pattern, "*")
	return host != "" && (host == pattern || isSuffix && strings.HasSuffix(host, ending))
}
