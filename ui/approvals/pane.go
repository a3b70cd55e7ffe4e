// Package approvals is the console's pane of approvals: the queue, and its history.
package approvals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

const shownHistory = 100

// Pane is the Approvals pane.
type Pane struct {
	shell *widget.Shell
	// announce is called after each read of the list, with the approvals that are new.
	announce func(arrived []api.Approval) tea.Cmd

	reader    widget.Reader
	all       api.Approvals
	summaries map[string]summary // by approval id
	list      *widget.ListDetail[api.Approval]
	// browsing says that the user went into the history, so the cursor must not jump back to a pending approval.
	browsing bool

	// whole is the selected approval, read by itself because the list has it abridged.
	whole        api.Approval
	wholeReader  widget.Reader
	offersReader widget.Reader

	plain  bool // show text as it was typed, and not as Markdown
	reads  int  // counts the reads, after any of which a text may have been redacted
	body   widget.Memo
	drafts map[string]string // edits not yet approved, by approval id
}

// summary says in a few words who asks for an approval, and for what.
type summary struct{ who, what string }

// New returns the pane.
func New(shell *widget.Shell, announce func(arrived []api.Approval) tea.Cmd) *Pane {
	p := &Pane{shell: shell, announce: announce, drafts: map[string]string{}}
	p.list = widget.NewListDetail(shell, widget.ListOptions[api.Approval]{
		ID:         func(a api.Approval) string { return a.ID },
		Actionable: format.IsPending,
		SearchText: p.searchText,
		OnMove:     p.moved,
		OnFilter:   p.filtered,
	})
	return p
}

// Selected returns the id of the approval under the cursor.
func (p *Pane) Selected() string {
	a, _ := p.list.Selected()
	return a.ID
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Approvals" }

// Pending counts the approvals that wait.
func (p *Pane) Pending() int { return len(p.all.Pending) }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicApprovals {
		return nil
	}
	return widget.Read(p.shell, &p.reader, api.ListApprovals, api.Limit{Limit: shownHistory}, p.showList)
}

func (p *Pane) showList(all api.Approvals, err error) tea.Cmd {
	p.list.Err = err
	if err != nil {
		return nil
	}
	var arrived []api.Approval
	if p.reads > 0 { // what was pending when the console opened is not news
		arrived = slices.DeleteFunc(slices.Clone(all.Pending), p.wasPending)
	}

	p.all = all
	p.reads++
	p.summaries = map[string]summary{}
	p.list.SetItems(slices.Concat(all.Pending, all.Decided))
	p.preferPending()
	return tea.Batch(p.announce(arrived), p.readWhole())
}

func (p *Pane) wasPending(a api.Approval) bool {
	return slices.ContainsFunc(p.all.Pending, func(known api.Approval) bool { return known.ID == a.ID })
}

// readWhole reads the selected approval, if the list has it abridged.
func (p *Pane) readWhole() tea.Cmd {
	a, _ := p.list.Selected()
	if !a.Abridged {
		p.whole = api.Approval{}
		return nil
	}
	return widget.Read(p.shell, &p.wholeReader, api.GetApproval, api.Ref{ID: a.ID}, p.showWhole)
}

func (p *Pane) showWhole(a api.Approval, err error) tea.Cmd {
	p.whole = a
	p.list.Err = err
	p.reads++
	return nil
}

// unabridged returns the whole of a listed approval if that has been read, and otherwise the approval as listed.
func (p *Pane) unabridged(a api.Approval) api.Approval {
	if a.Abridged && a.ID == p.whole.ID && a.Status == p.whole.Status {
		return p.whole
	}
	return a
}

func (p *Pane) selected() api.Approval {
	a, _ := p.list.Selected()
	return p.unabridged(a)
}

// Show selects an approval.
func (p *Pane) Show(id string) tea.Cmd {
	p.list.ApplyFilter("")
	p.preferPending()
	p.list.Jump(func(a api.Approval) bool { return a.ID == id })
	return p.moved()
}

// SetFilter shows the approvals that match a filter.
func (p *Pane) SetFilter(filter string) tea.Cmd { return p.list.SetFilter(filter) }

// summarise caches its result, so that a frame need not parse the value of every approval.
func (p *Pane) summarise(a api.Approval) (who, what string) {
	cached, found := p.summaries[a.ID]
	if !found {
		who, what := api.SummariseApproval(a)
		cached = summary{who: safe.VisibleLine(who), what: safe.VisibleLine(fmt.Sprintf("%.200s", what))}
		p.summaries[a.ID] = cached
	}
	return cached.who, cached.what
}

// Enter is called when the console switches to the pane. It selects a pending approval.
func (p *Pane) Enter() {
	p.browsing = false
	p.list.ApplyFilter(p.list.Filter)
	p.preferPending()
}

func (p *Pane) filtered() tea.Cmd {
	p.preferPending()
	return p.readWhole()
}

// preferPending moves the cursor from a decided approval to the first pending one, unless the user is browsing.
func (p *Pane) preferPending() {
	selected, _ := p.list.Selected()
	if !format.IsPending(selected) && !p.browsing {
		canBeDecided := func(a api.Approval) bool { return format.IsPending(a) && !a.InTerminal }
		if !p.list.Jump(canBeDecided) {
			p.list.Jump(format.IsPending)
		}
	}
}

func (p *Pane) searchText(a api.Approval) []string {
	who, what := p.summarise(a)
	// Each rule is followed by a full stop, so that rule-1. does not find rule 12.
	decider := strings.NewReplacer("rule ", "rule-", ",", ".").Replace(a.DecidedBy) + "."
	ask := askOf(a)
	return []string{who, what, a.Question, string(a.Status), a.RunID, ask.Project, ask.Session, a.SessionTitle, decider}
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	const advice = "Agents' questions and permission prompts land here, " +
		"and so do runs that reach a human_approval node. C connects an agent."
	listing := widget.Listing{
		Title:       "Approvals",
		Width:       min(max(width/3, 27), 60),
		Rows:        2,
		DividerRows: 1,
		Draw:        p.row,
		Empty:       "Nothing waits for you.\n\n" + p.shell.Dim.Render(advice),
	}
	return p.list.ViewWith(width, height, listing, p.viewApproval)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	a := p.list.Items[i]

	since := a.CreatedAt
	divider := ""
	if !format.IsPending(a) {
		since = a.DecidedAt
		if i == p.list.Top() || format.IsPending(p.list.Items[i-1]) {
			divider = s.Rule("decided", width) + "\n"
		}
	}

	who, what := p.summarise(a)
	who = format.Join(who, safe.VisibleLine(cmp.Or(a.SessionTitle, askOf(a).Project)))
	sign, style := statusSign(s, a)
	marker, name := s.Pointer(selected, what)
	age := s.Dim.Render(format.Age(time.Since(since)))
	return divider + widget.Spread(marker+style.Render(sign)+" "+name, age, width) + "\n   " + s.Dim.Render(who)
}

func statusSign(s *widget.Shell, a api.Approval) (sign string, style themes.Style) {
	switch a.Status {
	case api.ApprovalPending:
		if a.InTerminal {
			return "◇", s.Warn
		}
		return "◆", s.Warn
	case api.ApprovalApproved:
		return "✓", s.Good
	case api.ApprovalRejected:
		return "✗", s.Bad
	default:
		return "⊘", s.Dim
	}
}
