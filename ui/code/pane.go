// Package code is the console's pane of scripts: their executions, call by call, and the templates.
package code

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

const (
	shownExecutions = 200
	// pace spaces out the reads of a script that prints without pause.
	pace = 50 * time.Millisecond
)

// item is an execution, or with no id, a template.
type item struct {
	api.Script
	template api.Snippet
}

func (i item) name() string { return i.ID + i.template.Name }

func (i item) headline() string {
	if i.ID == "" {
		return i.template.Name
	}
	return safe.Line(cmp.Or(i.Template, api.Headline(i.Source)))
}

// Pane is the Code pane.
type Pane struct {
	shell     *widget.Shell
	readers   struct{ scripts, templates widget.Reader }
	all       api.Scripts
	templates []api.Snippet
	err       error
	filter    string
	list      widget.List[item]
	// wanted is an execution to select once it is listed. Until the user moves, the newest is followed.
	wanted string
	moved  bool

	shown     api.ScriptDetail
	loading   bool // shown is not yet the selected execution
	reads     int
	stopWatch context.CancelFunc
	// call is the one on show, from 1, or zero for the whole.
	call   int
	zoomed bool
	pager  widget.Pager
	body   widget.Memo
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, list: widget.List[item]{ID: item.name}, stopWatch: func() {}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Code" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicScripts {
		return nil
	}
	return tea.Batch(
		widget.Read(p.shell, &p.readers.scripts, api.ListScripts, api.Limit{Limit: shownExecutions}, func(listed api.Scripts, err error) tea.Cmd {
			if p.err = err; err == nil {
				p.all = listed
			}
			return p.setFilter(p.filter)
		}),
		widget.Read(p.shell, &p.readers.templates, api.ListSnippets, op.None{}, func(listed api.Snippets, _ error) tea.Cmd { // the other read shows a fault
			p.templates = listed.Snippets
			return p.setFilter(p.filter)
		}))
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	var items []item
	for _, script := range p.all.Scripts {
		items = append(items, item{Script: script})
	}
	for _, template := range p.templates {
		items = append(items, item{template: template})
	}
	p.filter = typed
	p.list.Replace(slices.DeleteFunc(items, func(i item) bool {
		return !widget.Matches(typed, i.name(), i.Source, i.Template, i.Client, string(i.Status), i.template.Source)
	}))
	if p.wanted != "" && p.list.Jump(func(i item) bool { return i.ID == p.wanted }) {
		p.wanted = ""
	} else if !p.moved {
		p.list.Jump(func(item) bool { return true })
	}
	return p.read()
}

func (p *Pane) move() tea.Cmd {
	p.moved = p.list.Cursor() > 0
	return p.read()
}

// read follows the selected execution for as long as it runs.
func (p *Pane) read() tea.Cmd {
	p.stopWatch()
	selected, _ := p.list.Selected()
	p.loading = selected.ID != "" && selected.ID != p.shown.ID
	if selected.ID != p.shown.ID {
		p.shown, p.call = api.ScriptDetail{}, 0
	}
	if selected.ID == "" {
		return nil
	}
	var ctx context.Context
	ctx, p.stopWatch = context.WithCancel(p.shell.Context)
	return p.watch(ctx, api.Watch{ID: selected.ID})
}

func (p *Pane) watch(ctx context.Context, want api.Watch) tea.Cmd {
	return widget.DoIn(ctx, p.shell, api.WatchScript, want, func(detail api.ScriptDetail, err error) tea.Cmd {
		p.loading = false
		if err != nil {
			return nil // it was pruned, or the owner is lost, and the list says so
		}
		if p.shown, p.reads, p.call = detail, p.reads+1, min(p.call, len(detail.Calls)); detail.Status != api.ScriptRunning {
			return nil
		}
		return widget.After(pace, func() tea.Cmd { return p.watch(ctx, api.Watch{ID: want.ID, Seen: detail.Revision}) })
	})
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{Title: "Code", Filter: p.filter, Fault: p.err, Rows: 2, Spare: 1, Draw: p.row, Moved: p.move, Empty: "Loading…"}
	if t := p.all.Totals; t.Count > 0 {
		listing.Count = fmt.Sprintf("%d, %d%% failed", t.Count, 100*t.Failed/t.Count)
		listing.Above = s.Dim.Render(format.Join("est. "+format.Savings(t.Saved()), format.Took(t.TookMS)))
	}
	return p.list.Beside(p.zoomed, min(max(width/3, 27), 50), width,
		func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string { return p.viewItem(width, height) })
}

func (p *Pane) row(n int, selected bool, width int) string {
	s, i := p.shell, p.list.Items[n]
	marker, name := s.Pointer(selected, i.headline())
	if i.ID != "" {
		sign, style := look(s, i.Status)
		return widget.Spread(marker+style.Render(sign)+" "+name, s.Dim.Render(format.Age(time.Since(i.CreatedAt))), width) +
			"\n   " + s.Dim.Render(format.Join(format.Count(i.CallCount, "call"), safe.Line(i.Client)))
	}
	divider := ""
	if n == p.list.Top() || p.list.Items[n-1].ID != "" {
		divider = s.Rule("templates", width) + "\n"
	}
	return divider + marker + "  " + name + "\n   " + s.Dim.Render(safe.Line(api.Headline(i.template.Source)))
}

func look(s *widget.Shell, status api.ScriptStatus) (sign string, style themes.Style) {
	switch status {
	case api.ScriptCompleted:
		return "✓", s.Good
	case api.ScriptFailed:
		return "✗", s.Bad
	default:
		return "●", s.Accent
	}
}
