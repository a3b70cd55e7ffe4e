// Package rules is the console's view of what agents are always allowed.
package rules

import (
	"fmt"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Pane is the Rules view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	list   *widget.ListDetail[api.Rule]
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	list := widget.NewListDetail(shell, widget.ListOptions[api.Rule]{
		ID:         func(rule api.Rule) string { return fmt.Sprint(rule.ID) },
		SearchText: func(rule api.Rule) []string { return []string{rule.Project, rule.Home, api.DescribeRule(rule)} },
		Unnumbered: true,
	})
	return &Pane{shell: shell, list: list}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Rules" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicApprovals {
		return nil
	}
	return widget.Read(p.shell, &p.reader, api.ListRules, op.None{}, func(listed api.Rules, err error) tea.Cmd {
		return p.list.Load(listed.Rules, err)
	})
}

func describe(r api.Rule) string { return safe.VisibleLine(api.DescribeRule(r)) }

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	const noRule = "there is no rule"
	s := p.shell
	chosen := p.list.Chosen()
	none := len(chosen) == 0
	showUses := func() tea.Cmd { return s.Go.Approvals(fmt.Sprintf("rule-%d.", chosen[0].ID)) }
	copyRules := func() { s.Copy(format.Lines(chosen, api.DescribeRule)) }
	keys := []widget.Key{
		widget.Set("d", "revoke", func() { p.askToRevoke(chosen) }).Mutating().Unless(none, noRule),
		widget.Bind("a", "see its uses", showUses).Unless(none, noRule),
		widget.Set("Y", "copy the rule", copyRules).NoHint().Unless(none, noRule),
	}
	return append(keys, p.list.Keys()...)
}

func (p *Pane) askToRevoke(rules []api.Rule) {
	var request api.RuleIDs
	for _, rule := range rules {
		request.IDs = append(request.IDs, rule.ID)
	}
	count := format.Count(len(rules), "rule")
	revoke := func() tea.Cmd { return widget.Act(p.shell, api.RevokeRules, request, "revoked "+count) }
	p.shell.Ask("Revoke "+count+"?", format.Lines(rules, describe), widget.Bind("y", "revoke", revoke))
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title: "Rules",
		Width: width / 2,
		Draw:  p.row,
		Empty: "Agents ask you every time.\n\n" +
			p.shell.Dim.Render("In Approvals, s allows a request for good, in its repository. Such rules are listed here."),
	}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) row(i int, selected bool, width int) string {
	rule := p.list.Items[i]
	marker, name := p.shell.Pointer(selected, describe(rule))
	project := fmt.Sprintf("%.14s", safe.Line(rule.Project))
	return widget.Spread(marker+" "+name, p.shell.Dim.Render(project), width)
}

func (p *Pane) detail(rule api.Rule, width int) widget.Detail {
	used := "never"
	if rule.Uses > 0 {
		used = format.Count(rule.Uses, "time") + ", last " + format.Age(time.Since(rule.UsedAt)) + " ago"
	}
	facts := [][]string{{"In", rule.Home}, {"Made", rule.CreatedAt.Local().Format(time.DateTime)}, {"Used", used}}
	return widget.Detail{
		Subject: fmt.Sprint(rule.ID),
		Title:   p.shell.Strong.Render(fmt.Sprint("Rule ", rule.ID)),
		Text:    safe.Visible(api.DescribeRule(rule)) + "\n\n" + p.shell.Facts(facts, width),
	}
}
