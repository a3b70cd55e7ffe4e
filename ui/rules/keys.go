package rules

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	const noRule = "no rule is selected"
	s := p.shell
	selected, isFound := p.list.Selected()
	var chosen []api.Rule
	for _, e := range slices.DeleteFunc(p.list.Chosen(), func(e entry) bool { return !e.isRule() }) {
		chosen = append(chosen, e.rule)
	}
	none := len(chosen) == 0
	showUses := func() tea.Cmd { return s.Go.Approvals(fmt.Sprintf("rule-%d.", chosen[0].ID)) }
	copyRules := func() { s.Copy(format.Lines(chosen, api.DescribeRule)) }
	keys := []widget.Key{
		widget.Set("a", "accept", func() { p.askToAccept(selected) }).Mutating().
			Unless(!isFound || selected.isRule(), "no offer is selected"),
		widget.Set("d", "revoke", func() { p.askToRevoke(chosen) }).Mutating().Unless(none, noRule),
		widget.Bind("a", "see its uses", showUses).Unless(none, noRule),
		widget.Set("n", "new rule", p.askForRule).Mutating(),
		widget.Set("ctrl+t", "test a command", p.askForTest),
		widget.Set("Y", "copy the rule", copyRules).NoHint().Unless(none, noRule),
	}
	return append(keys, p.list.Keys()...)
}

func (p *Pane) askToAccept(offer entry) {
	s := p.shell
	if offer.starter != nil {
		everywhere := api.RuleScope{Scope: api.ScopeEverywhere}
		accept := func() tea.Cmd { return widget.Act(s, api.AddStarterRules, everywhere, "added the starter set") }
		s.Confirm("Allow the starter set in every project?", format.StarterSet, widget.Bind("y", "allow", accept))
		return
	}
	accept := func() tea.Cmd { return widget.Act(s, api.AddRule, offer.suggestion.Accept, "added the rule") }
	body := format.RuleCalls(offer.rule) + "\n" + s.Dim.Render(format.RuleScope(offer.rule))
	s.Confirm("Always allow this?", body, widget.Bind("y", "allow", accept))
}

func (p *Pane) askToRevoke(rules []api.Rule) {
	var request api.RuleIDs
	for _, rule := range rules {
		request.IDs = append(request.IDs, rule.ID)
	}
	count := format.Count(len(rules), "rule")
	revoke := func() tea.Cmd { return widget.Act(p.shell, api.RevokeRules, request, "revoked "+count) }
	p.shell.Ask("Revoke "+count+"?", format.Lines(rules, format.Rule), widget.Bind("y", "revoke", revoke))
}

func (p *Pane) askForRule() {
	s := p.shell
	pattern := &widget.Field{Label: "Command to allow, such as go test *", Lines: 1}
	ask := &widget.Field{Label: "Always ask about it instead"}
	deny := &widget.Field{Label: "Deny it instead"}
	everywhere := &widget.Field{Label: "Everywhere, and not only in this console's project"}
	add := func(done func(error)) tea.Cmd {
		rule := api.NewRule{Effect: api.EffectAllow, Action: api.ActionRun, Pattern: pattern.Text}
		if deny.On {
			rule.Effect = api.EffectDeny
		} else if ask.On {
			rule.Effect = api.EffectAsk
		}
		if everywhere.On {
			rule.Scope = api.ScopeEverywhere
		}
		return widget.Do(s, api.AddRule, rule, func(_ api.Rule, err error) tea.Cmd {
			done(err)
			return nil
		})
	}
	fields := []*widget.Field{pattern, ask, deny, everywhere}
	s.Open(&widget.Form{Title: "New rule", Verb: "add", Fields: fields, Submit: add})
}

func (p *Pane) askForTest() {
	s := p.shell
	command := &widget.Field{Label: "Command, as an agent would run it in this console's folder", Lines: 2}
	test := func(done func(error)) tea.Cmd {
		call := api.RuleTest{Action: api.ActionRun, Subject: command.Text}
		return widget.Do(s, api.TestRules, call, func(verdict api.RuleVerdict, err error) tea.Cmd {
			done(err)
			if err == nil {
				s.Ask("The rules would "+string(verdict.Effect), format.Lines(verdict.Reasons, safe.VisibleLine))
			}
			return nil
		})
	}
	s.Open(&widget.Form{Title: "Test the rules", Verb: "test", Fields: []*widget.Field{command}, Submit: test})
}
