// Package approvals is the console's pane of approvals: the queue, and its history.
package approvals

import (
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
	// announce is told how many wait, and which of them are new.
	announce func(pending int, arrived []api.Approval) tea.Cmd

	reader widget.Reader
	all    api.Approvals
	gists  map[string][2]string
	err    error
	filter string
	list   widget.List[api.Approval]
	// browsing says that the user went into the history, and is not to be pulled out of it.
	browsing bool

	// whole is the selected approval, read by itself since the list has it abridged.
	whole       api.Approval
	wholeReader widget.Reader

	zoomed bool
	pager  widget.Pager
	plain  bool
	reads  int // of the queue, after any of which a text may have been redacted
	body   widget.Memo
	drafts map[string]string // edits not yet approved, by approval
}

// New returns the pane.
func New(shell *widget.Shell, announce func(pending int, arrived []api.Approval) tea.Cmd) *Pane {
	return &Pane{
		shell: shell, announce: announce, drafts: map[string]string{},
		list: widget.List[api.Approval]{ID: func(a api.Approval) string { return a.ID }, Actionable: format.IsPending},
	}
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
	return widget.Read(p.shell, &p.reader, api.ListApprovals, api.Limit{Limit: shownHistory}, func(all api.Approvals, err error) tea.Cmd {
		if p.err = err; err != nil {
			return nil
		}
		arrived := slices.DeleteFunc(slices.Clone(all.Pending), func(a api.Approval) bool {
			return p.reads == 0 || slices.ContainsFunc(p.all.Pending, func(known api.Approval) bool { return known.ID == a.ID })
		})
		p.all, p.reads, p.gists = all, p.reads+1, map[string][2]string{}
		p.narrow()
		return tea.Batch(p.announce(len(all.Pending), arrived), p.readWhole())
	})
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
	p.err = err
	p.reads++
	return nil
}

// unabridged returns a listed approval whole, if it has been read.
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
	p.filter = ""
	p.narrow()
	p.list.Jump(func(a api.Approval) bool { return a.ID == id })
	return p.moved()
}

// Narrow shows the approvals that match a filter.
func (p *Pane) Narrow(filter string) tea.Cmd { return p.setFilter(filter) }

// gist spares each frame the reading of every value.
func (p *Pane) gist(a api.Approval) (who, what string) {
	if _, known := p.gists[a.ID]; !known {
		who, what := api.Gist(a)
		p.gists[a.ID] = [2]string{safe.VisibleLine(who), safe.VisibleLine(fmt.Sprintf("%.200s", what))}
	}
	return p.gists[a.ID][0], p.gists[a.ID][1]
}

// Enter is called when the console turns to the pane, and goes to what waits.
func (p *Pane) Enter() {
	p.browsing = false
	p.narrow()
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	p.filter = typed
	p.narrow()
	return p.readWhole()
}

func (p *Pane) narrow() {
	p.list.Replace(slices.DeleteFunc(slices.Concat(p.all.Pending, p.all.Decided), func(a api.Approval) bool {
		if p.filter == "" {
			return false
		}
		who, what := p.gist(a)
		decider := strings.Replace(a.DecidedBy, " ", "-", 1) + "." // so that rule-1. does not find rule 12
		return !widget.Matches(p.filter, who, what, a.Question, string(a.Status), a.RunID, askOf(a).Project, askOf(a).Session, decider)
	}))
	if selected, _ := p.list.Selected(); !format.IsPending(selected) && !p.browsing {
		p.list.Jump(format.IsPending)
	}
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{
		Title: "Approvals", Filter: p.filter, Fault: p.err, Rows: 2, Spare: 1, Draw: p.row, Moved: p.moved,
		Empty: "Nothing waits for you.\n\n" + s.Dim.Render("Agents' questions and permission prompts land here, and so do runs that reach a human_approval node. C connects an agent."),
	}
	a := p.selected()
	return p.list.Beside(p.zoomed, min(max(width/3, 27), 60), width,
		func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string { return p.viewApproval(a, width, height) })
}

func (p *Pane) row(i int, selected bool, width int) string {
	s, a := p.shell, p.list.Items[i]
	sign, style := look(s, a)
	who, what := p.gist(a)
	marker, name := s.Pointer(selected, what)
	since, divider := a.CreatedAt, ""
	if !format.IsPending(a) {
		since = a.DecidedAt
	}
	if !format.IsPending(a) && (i == p.list.Top() || format.IsPending(p.list.Items[i-1])) {
		divider = s.Rule("decided", width) + "\n"
	}
	if project := askOf(a).Project; project != "" {
		who += " · " + safe.VisibleLine(project)
	}
	return divider + widget.Spread(marker+style.Render(sign)+" "+name, s.Dim.Render(format.Age(time.Since(since))), width) + "\n   " + s.Dim.Render(who)
}

func look(s *widget.Shell, a api.Approval) (sign string, style themes.Style) {
	switch a.Status {
	case api.ApprovalPending:
		return "◆", s.Warn
	case api.ApprovalApproved:
		return "✓", s.Good
	case api.ApprovalRejected:
		return "✗", s.Bad
	default:
		return "⊘", s.Dim
	}
}
