// Package sessions is the board: the console's pane of agents' sessions, sorted by who needs the user. It also lists
// the runs that a crash interrupted.
package sessions

import (
	"cmp"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/transcript"
	"mimir/ui/widget"
)

const (
	// maxListed is how many of the latest sessions are listed, besides all that are live.
	maxListed = 100
	// recheck is how often the list is read while it shows a session that reports no events, and so not its own end.
	recheck = 3 * time.Second
)

// entry is a row of the list: a session, or else an interrupted run.
type entry struct {
	session api.Session
	run     api.Run
	// hit is why a search of history found the session, if one did.
	hit api.HistoryHit
}

func (e entry) isRun() bool    { return e.run.ID != "" }
func (e entry) isHit() bool    { return e.hit.Event != 0 }
func (e entry) isOnHold() bool { return e.run.Hold != "" }

func (e entry) searchText() []string {
	if e.isRun() {
		return []string{e.run.ID, e.run.Graph, "interrupted run"}
	}
	s := e.session
	return []string{
		s.ID, s.Project, s.Agent, string(s.State), format.Activity(s), s.Title, s.Last, s.Branch, s.Summary, s.Directory,
	}
}

func (e entry) since() time.Time {
	if e.isRun() {
		return cmp.Or(e.run.EndedAt, e.run.CreatedAt)
	}
	return cmp.Or(e.hit.At, format.ActivitySince(e.session))
}

// byNeed orders the activities, from the one that needs the user most.
var byNeed = []api.Activity{
	api.ActivityBlocked, api.ActivityFailed, api.ActivityYourTurn, api.ActivityWorking, api.ActivityEnded,
}

func (e entry) activity() api.Activity {
	switch {
	case e.isOnHold():
		return api.ActivityBlocked
	case e.isRun():
		return api.ActivityEnded
	}
	return e.session.Activity
}

func (e entry) isBlocked() bool { return e.activity() == api.ActivityBlocked }

// compareEntries puts first whoever has been blocked longest. Working sessions keep the order in which they started, so
// that rows do not move with each event. All others have the latest first.
func compareEntries(a, b entry) int {
	if order := cmp.Compare(slices.Index(byNeed, a.activity()), slices.Index(byNeed, b.activity())); order != 0 {
		return order
	}
	switch a.activity() {
	case api.ActivityBlocked:
		return a.since().Compare(b.since())
	case api.ActivityWorking:
		return cmp.Or(b.session.StartedAt.Compare(a.session.StartedAt), cmp.Compare(a.session.ID, b.session.ID))
	default:
		return b.since().Compare(a.since())
	}
}

// tab is one of the views of the selected session.
type tab int

const (
	conversationTab tab = iota
	changesTab
	briefTab
	tabs
)

var tabNames = [tabs]string{"Conversation", "Changes", "Brief"}

// Pane is the Sessions pane.
type Pane struct {
	shell *widget.Shell
	// announce is called after each read of the list, with the sessions that have just come to need the user.
	announce func(news []api.Session) tea.Cmd

	readers struct{ list, hits, detail widget.Reader }
	readAt  time.Time
	all     api.Sessions
	hasRead bool
	list    *widget.ListDetail[entry]
	// followsTop keeps the cursor on whoever needs the user most, for as long as another pane is shown.
	followsTop bool
	// rows is how many entries the last frame had room for.
	rows int
	// question is what history is searched for.
	question string

	tab tab
	// detailOf is the selected session as it was when its detail was last asked for.
	detailOf api.Session
	detailAt time.Time
	// isDetailOld says that some session has changed since, as when a transcript has given its usage.
	isDetailOld bool
	// conversationAround is the hit for which conversation was read, or zero.
	conversationAround int64
	detailErr          error
	conversation       api.Conversation
	diff               api.FolderDiff
	brief              api.Brief
	reads              int // counts the reads of details, so that body is rendered again after each
	viewer             transcript.Viewer
	body               widget.Memo
}

// New returns the pane.
func New(shell *widget.Shell, announce func(news []api.Session) tea.Cmd) *Pane {
	p := &Pane{shell: shell, announce: announce, followsTop: true}
	p.list = widget.NewListDetail(shell, widget.ListOptions[entry]{
		ID:         func(e entry) string { return e.session.ID + e.run.ID },
		SearchText: entry.searchText,
		OnMove:     p.readDetail,
	})
	return p
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Sessions" }

// Waiting counts the interrupted runs that wait for the operator.
func (p *Pane) Waiting() int {
	return len(slices.DeleteFunc(slices.Clone(p.all.Interrupted), func(r api.Run) bool { return r.Hold == "" }))
}

// Count counts the sessions that are known to have an activity.
func (p *Pane) Count(activity api.Activity) (count int) {
	for _, s := range p.all.Sessions {
		if s.Activity == activity && !s.Unwatched {
			count++
		}
	}
	return count
}

// CountAskingUnseen counts the sessions that are blocked on something that is not among the approvals.
func (p *Pane) CountAskingUnseen() (count int) {
	for _, s := range p.all.Sessions {
		if asksUnseen(s) {
			count++
		}
	}
	return count
}

func asksUnseen(s api.Session) bool { return s.Activity == api.ActivityBlocked && s.Approval == "" }

// Selected returns the id of the entry under the cursor.
func (p *Pane) Selected() string {
	e, _ := p.list.Selected()
	return p.list.ID(e)
}

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	unfinished := slices.ContainsFunc(p.all.Interrupted, func(r api.Run) bool { return !r.Status.Ended() })
	switch {
	case topic == op.TopicMemory:
		p.detailOf = api.Session{} // a redaction may have changed it
		if p.isSearching() {
			return tea.Batch(p.readList(), p.readHits(false))
		}
		return p.readList()
	case topic == op.TopicSessions, topic == op.TopicApprovals:
		p.isDetailOld = true
		return p.readList()
	case topic == op.TopicRuns && (unfinished || time.Since(p.readAt) > recheck):
		return p.readList()
	}
	return nil
}

// Tick is called now and then while the pane is shown.
func (p *Pane) Tick() tea.Cmd {
	if p.isDetailOld && p.tab == conversationTab && time.Since(p.detailAt) > recheck {
		return p.readDetail()
	}
	isUnwatched := func(s api.Session) bool { return s.Unwatched }
	if time.Since(p.readAt) < recheck || !slices.ContainsFunc(p.all.Sessions, isUnwatched) {
		return nil
	}
	return p.readList()
}

// Enter is called when the console switches to the pane. From then on the cursor stays on its session.
func (p *Pane) Enter() tea.Cmd {
	p.followsTop = false
	if e, isFound := p.list.Selected(); isFound && !e.isBlocked() {
		p.list.Jump(entry.isBlocked)
	}
	return p.readDetail()
}

// Show selects a session.
func (p *Pane) Show(id string) tea.Cmd {
	p.question = ""
	p.list.SetItems(entriesOf(p.all))
	p.list.ApplyFilter("")
	if !p.list.Jump(func(e entry) bool { return e.session.ID == id }) {
		p.shell.Notify(p.shell.Warn, "That session is too old for this list; `mimir-tui sessions show` prints any.")
	}
	return p.readDetail()
}

func (p *Pane) readList() tea.Cmd {
	p.readAt = time.Now()
	filter := api.SessionFilter{Limit: maxListed, AllLive: true}
	return widget.Read(p.shell, &p.readers.list, api.ListSessions, filter, p.showList)
}

func (p *Pane) showList(all api.Sessions, err error) tea.Cmd {
	if err != nil {
		p.list.Err = err
		return nil
	}
	var news []api.Session
	if p.hasRead { // what was so when the console opened is not news
		news = newsBetween(p.all.Sessions, all.Sessions)
	}
	p.all = all
	p.hasRead = true
	if p.isSearching() {
		p.updateHits()
		return p.announce(news)
	}
	p.list.Err = nil
	p.setEntries(entriesOf(all))
	if p.followsTop {
		p.list.Jump(func(entry) bool { return true })
		return p.announce(news)
	}

	selected, _ := p.list.Selected()
	if isAsItWas(selected.session, p.detailOf) {
		return p.announce(news)
	}
	return tea.Batch(p.announce(news), p.readDetail())
}

// setEntries keeps the cursor on its session, unless that would scroll whoever needs the user out of sight.
func (p *Pane) setEntries(entries []entry) {
	wasOnFirstPage := p.list.Cursor() < p.rows
	p.list.SetItems(entries)
	if wasOnFirstPage && p.list.Cursor() >= p.rows {
		p.list.Jump(entry.isBlocked)
	}
}

func isAsItWas(now, then api.Session) bool {
	hasSameChanges := now.LinesAdded == then.LinesAdded && now.LinesRemoved == then.LinesRemoved
	hasSameTimes := now.HeardAt.Equal(then.HeardAt) && now.ChangedAt.Equal(then.ChangedAt)
	return now.ID == then.ID && now.Last == then.Last && now.Activity == then.Activity && hasSameTimes && hasSameChanges
}

// newsBetween returns the sessions that have ended a turn, have failed, or have begun to ask in their terminal.
func newsBetween(before, after []api.Session) (news []api.Session) {
	changedAt := map[string]time.Time{}
	for _, s := range before {
		changedAt[s.ID] = s.ChangedAt
	}
	for _, s := range after {
		isNews := s.Cause == api.EventTurnEnd || s.Cause == api.EventFailure || asksUnseen(s)
		if isNews && s.Activity != api.ActivityEnded && s.ChangedAt.After(changedAt[s.ID]) {
			news = append(news, s)
		}
	}
	return news
}

func entriesOf(all api.Sessions) []entry {
	var entries []entry
	for _, session := range all.Sessions {
		entries = append(entries, entry{session: session})
	}
	for _, run := range all.Interrupted {
		entries = append(entries, entry{run: run})
	}
	slices.SortStableFunc(entries, compareEntries)
	return entries
}

// readDetail reads the current tab of the selected session.
func (p *Pane) readDetail() tea.Cmd {
	e, isFound := p.list.Selected()
	if !isFound || e.isRun() {
		return nil
	}
	p.detailOf = e.session
	p.detailAt = time.Now()
	p.isDetailOld = false
	ref := api.Ref{ID: e.session.ID}
	switch p.tab {
	case changesTab:
		return readInto(p, api.GetFolderDiff, ref, func(diff api.FolderDiff) { p.diff = diff })
	case briefTab:
		return readInto(p, api.RecoverSession, ref, func(brief api.Brief) { p.brief = brief })
	default:
		query := api.ConversationQuery{ID: ref.ID, Around: e.hit.Event}
		return readInto(p, api.GetConversation, query, func(conversation api.Conversation) {
			p.conversation = conversation
			p.conversationAround = query.Around
		})
	}
}

func readInto[In, Detail any](p *Pane, read op.Op[In, Detail], in In, keep func(Detail)) tea.Cmd {
	return widget.Read(p.shell, &p.readers.detail, read, in, func(detail Detail, err error) tea.Cmd {
		keep(detail)
		p.detailErr = err
		p.reads++
		return nil
	})
}
