// Package approvals is the console's pane of approvals: the queue, and its history.
package approvals

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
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
	lines     map[string]format.ApprovalLine // by approval id
	groups    map[string]group
	lastPlace int // of any group so far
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
		wasPending := idsOf(p.all.Pending)
		arrived = slices.DeleteFunc(slices.Clone(all.Pending), func(a api.Approval) bool { return wasPending[a.ID] })
	}
	next := p.nextAmong(idsOf(all.Pending))

	p.all = all
	p.reads++
	p.lines = map[string]format.ApprovalLine{}
	p.list.SetItems(slices.Concat(p.grouped(all.Pending), all.Decided))
	if selected, _ := p.list.Selected(); !format.IsPending(selected) && !p.browsing {
		p.list.Jump(func(a api.Approval) bool { return a.ID == next })
	}
	p.preferPending()
	return tea.Batch(p.announce(arrived), p.readWhole())
}

func idsOf(approvals []api.Approval) map[string]bool {
	ids := make(map[string]bool, len(approvals))
	for _, a := range approvals {
		ids[a.ID] = true
	}
	return ids
}

// nextAmong returns the id of the first approval below the cursor that is still to be decided here, if there is one.
func (p *Pane) nextAmong(isPending map[string]bool) string {
	for _, a := range p.list.Items[min(p.list.Cursor(), len(p.list.Items)):] {
		if isPending[a.ID] && !a.InTerminal {
			return a.ID
		}
	}
	return ""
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

// lineOf caches its result, so that a frame need not parse the value of every approval.
func (p *Pane) lineOf(a api.Approval) format.ApprovalLine {
	line, found := p.lines[a.ID]
	if !found {
		line = format.LineOfApproval(a)
		p.lines[a.ID] = line
	}
	return line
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
	line := p.lineOf(a)
	// Each rule is followed by a full stop, so that rule-1. does not find rule 12.
	decider := strings.NewReplacer("rule ", "rule-", ",", ".").Replace(a.DecidedBy) + "."
	ask := askOf(a)
	return []string{
		a.Graph, ask.Agent, line.Where, line.Asked, line.About, a.Question, string(a.Status),
		a.RunID, ask.Project, ask.Session, a.SessionTitle, decider,
	}
}
