package approvals

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/widget"
)

var scopeNames = map[api.Scope]string{
	api.ScopeSession:    "this session",
	api.ScopeFolder:     "this folder",
	api.ScopeProject:    "this project",
	api.ScopeEverywhere: "everywhere",
}

// askToAlwaysAllow offers the rules that would allow a request from now on.
func (p *Pane) askToAlwaysAllow(a api.Approval) tea.Cmd {
	ref := api.Ref{ID: a.ID}
	return widget.Read(p.shell, &p.offersReader, api.ListOffers, ref, func(offers api.Offers, err error) tea.Cmd {
		switch {
		case err != nil:
			p.shell.Report("", err)
		case len(offers.Scopes) > 0 && p.shell.Dialog == nil:
			title, body, answers := p.offerDialog(a, offers.Scopes, 0)
			p.shell.Confirm(title, body, answers...)
		}
		return nil
	})
}

// offerDialog shows the offers of one scope, with a key for each and a key for the next scope.
func (p *Pane) offerDialog(a api.Approval, scopes []api.OfferScope, shown int) (title, body string, _ []widget.Key) {
	s := p.shell
	offer := scopes[shown]
	accept := func(rule int) func() tea.Cmd {
		decision := api.Decision{Approve: true, Rule: rule, Scope: offer.Scope}
		return func() tea.Cmd { return p.decide([]api.Approval{a}, decision, "R lists the new rule; approved") }
	}
	listRules := func(key string, rules []api.Rule) string {
		return s.Accent.Render(key) + " " + strings.ReplaceAll(format.Lines(rules, format.RuleCalls), "\n", "\n  ")
	}

	lines := []string{listRules("y", offer.Exact)}
	answers := []widget.Key{widget.Bind("y", "allow", accept(api.ExactRule)).Irreversible()}
	if len(offer.Wider) > 0 {
		lines = append(lines, listRules("w", offer.Wider))
		answers = append(answers, widget.Bind("w", "allow more widely", accept(api.WiderRule)).Irreversible())
	}
	answers = append(answers, widget.Set("tab", "where", func() {
		title, body, answers := p.offerDialog(a, scopes, (shown+1)%len(scopes))
		s.Ask(title, body, answers...)
	}))

	var names []string
	for i, scope := range scopes {
		if i == shown {
			names = append(names, s.Strong.Render("["+scopeNames[scope.Scope]+"]"))
		} else {
			names = append(names, s.Dim.Render(scopeNames[scope.Scope]))
		}
	}
	reach := "For any agent " + format.RuleScope(offer.Exact[0]) + ", also while no console is open."
	if offer.Scope == api.ScopeSession {
		reach = "Until this session ends."
	}
	lines = append(lines, "", strings.Join(names, "  "), s.Dim.Render(reach))
	return "Always allow this?", strings.Join(lines, "\n"), answers
}
