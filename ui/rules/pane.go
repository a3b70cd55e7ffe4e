// Package rules is the console's view of the standing rules, and of the rules that Mimir suggests.
package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// entry is a row of the list: a rule, a suggestion, or the offer of the starter set.
type entry struct {
	// rule has no id if it is only suggested.
	rule       api.Rule
	suggestion api.Suggestion
	starter    []string
}

func (e entry) isRule() bool { return e.rule.ID != 0 }

func (e entry) id() string {
	if e.isRule() {
		return fmt.Sprint(e.rule.ID)
	}
	return e.title() + " " + e.rule.Home
}

func (e entry) title() string {
	if e.starter != nil {
		return "read-only commands"
	}
	return format.RuleCalls(e.rule)
}

// Pane is the Rules view.
type Pane struct {
	shell  *widget.Shell
	reader widget.Reader
	list   *widget.ListDetail[entry]
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	list := widget.NewListDetail(shell, widget.ListOptions[entry]{
		ID:         entry.id,
		Actionable: entry.isRule,
		SearchText: func(e entry) []string { return []string{e.rule.Project, e.rule.Home, string(e.rule.Effect), e.title()} },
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
		return p.list.Load(entriesOf(listed), err)
	})
}

func entriesOf(listed api.Rules) (entries []entry) {
	for _, suggestion := range listed.Suggested {
		entries = append(entries, entry{rule: suggestion.Rule, suggestion: suggestion})
	}
	for _, rule := range listed.Rules {
		entries = append(entries, entry{rule: rule})
	}
	if listed.Starter != nil {
		entries = append(entries, entry{starter: listed.Starter})
	}
	return entries
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{Title: "Rules", Width: width/2 + 1, Draw: p.row}
	if all := p.list.All(); len(all) == 1 && !all[0].isRule() {
		listing.Notice = p.shell.Dim.Render("Agents ask you every time.")
	}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	e := p.list.Items[i]
	effect := s.Accent.Render("offer")
	switch {
	case !e.isRule():
	case e.rule.Effect == api.EffectAllow:
		effect = s.Good.Render("allow")
	case e.rule.Effect == api.EffectAsk:
		effect = s.Warn.Render("ask  ")
	default:
		effect = s.Bad.Render("deny ")
	}
	place := cmp.Or(format.If(e.rule.Session != "", "session"), e.rule.Project, format.If(e.rule.Home == "", "everywhere"))
	marker, name := s.Pointer(selected, strings.TrimSuffix(e.title(), api.GuardedSuffix))
	return widget.Spread(marker+" "+effect+" "+name, s.Dim.Render(fmt.Sprintf("%.14s", safe.Line(place))), width)
}

func (p *Pane) detail(e entry, width int) widget.Detail {
	s := p.shell
	detail := widget.Detail{Subject: e.id()}
	switch {
	case e.starter != nil:
		detail.Title = s.Strong.Render("Starter set, off until you accept it")
		detail.Text = strings.Join(e.starter, ", ") + "\n\n" + format.StarterSet
	case !e.isRule():
		detail.Title = s.Strong.Render("Suggested")
		detail.Text = fmt.Sprintf("%s\n%s\n\nYou approved this %s, such as:\n%s",
			format.Rule(e.rule), s.Dim.Render(format.RuleScope(e.rule)),
			format.Count(e.suggestion.Approvals, "time"), format.Lines(e.suggestion.Examples, safe.VisibleLine))
	default:
		detail.Title = s.Strong.Render(fmt.Sprint("Rule ", e.rule.ID))
		detail.Text = p.describeRule(e.rule, width)
	}
	return detail
}

func (p *Pane) describeRule(rule api.Rule, width int) string {
	used := "never"
	if rule.Uses > 0 {
		used = format.Count(rule.Uses, "time") + ", last " + format.Age(time.Since(rule.UsedAt)) + " ago"
	}
	facts := [][]string{
		{"Holds", format.RuleScope(rule)}, {"Made", rule.CreatedAt.Local().Format(time.DateTime)}, {"Used", used},
	}
	text := string(rule.Effect) + " " + safe.Visible(api.DescribeRule(rule)) + "\n\n" + p.shell.Facts(facts, width)
	if rule.Effect != api.EffectAllow {
		text += "\n\n" + p.shell.Dim.Render(format.RestrictionLimit)
	}
	return text
}
