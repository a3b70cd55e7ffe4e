// Package code is the console's pane of scripts: their executions, call by call, and the templates.
package code

import (
	"cmp"
	"context"
	"fmt"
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
	// readInterval spaces out the reads of a script that prints without pause.
	readInterval = 50 * time.Millisecond
)

// item is a row of the list: either an execution or a template.
type item struct {
	api.Script
	template api.ScriptTemplate
}

func (i item) isTemplate() bool { return i.ID == "" }

func (i item) name() string { return cmp.Or(i.ID, i.template.Name) }

func (i item) searchText() []string {
	return []string{i.name(), i.Source, i.Template, i.Client, string(i.Status), i.template.Source}
}

func (i item) headline() string {
	if i.isTemplate() {
		return i.template.Name
	}
	return safe.Line(cmp.Or(i.Template, api.Headline(i.Source)))
}

// Pane is the Code pane.
type Pane struct {
	shell     *widget.Shell
	readers   struct{ scripts, templates widget.Reader }
	all       api.Scripts
	templates []api.ScriptTemplate
	list      *widget.ListDetail[item]
	// wanted is the id of an execution to select once it is listed.
	wanted string
	// moved says that the user has left the first row. Until then, the cursor follows the newest execution.
	moved bool

	shown     api.ScriptDetail
	loading   bool // shown is not yet the selected execution
	reads     int  // counts the reads of shown, so that body is rendered again after each
	stopWatch context.CancelFunc
	// call is the number of the call that is shown, from 1, or zero for the whole execution.
	call int
	body widget.Memo
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell, stopWatch: func() {}}
	p.list = widget.NewListDetail(shell, widget.ListOptions[item]{
		ID:         item.name,
		SearchText: item.searchText,
		OnMove:     p.move,
		OnFilter:   p.filtered,
	})
	return p
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Code" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicScripts {
		return nil
	}
	return tea.Batch(
		widget.Read(p.shell, &p.readers.scripts, api.ListScripts, api.Limit{Limit: shownExecutions}, p.showScripts),
		widget.Read(p.shell, &p.readers.templates, api.ListScriptTemplates, op.None{}, p.showTemplates),
	)
}

func (p *Pane) showScripts(listed api.Scripts, err error) tea.Cmd {
	p.list.Err = err
	if err == nil {
		p.all = listed
	}
	return p.rebuildList()
}

// showTemplates ignores an error, because showScripts shows it.
func (p *Pane) showTemplates(listed api.ScriptTemplates, _ error) tea.Cmd {
	p.templates = listed.Templates
	return p.rebuildList()
}

func (p *Pane) rebuildList() tea.Cmd {
	var items []item
	for _, script := range p.all.Scripts {
		items = append(items, item{Script: script})
	}
	for _, template := range p.templates {
		items = append(items, item{template: template})
	}
	p.list.SetItems(items)
	return p.filtered()
}

// filtered places the cursor after the list has changed.
func (p *Pane) filtered() tea.Cmd {
	if p.wanted != "" && p.list.Jump(func(i item) bool { return i.ID == p.wanted }) {
		p.wanted = ""
	} else if !p.moved {
		p.list.Jump(func(item) bool { return true }) // to the first row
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
		p.shown = api.ScriptDetail{}
		p.call = 0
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
			return nil // the execution was pruned or the owner is lost, and the list says so
		}
		p.shown = detail
		p.reads++
		p.call = min(p.call, len(detail.Calls))
		if detail.Status != api.ScriptRunning {
			return nil
		}
		next := api.Watch{ID: want.ID, Seen: detail.Revision}
		return widget.After(readInterval, func() tea.Cmd { return p.watch(ctx, next) })
	})
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	listing := widget.Listing{
		Title:       "Code",
		Width:       min(max(width/3, 27), 50),
		Rows:        2,
		DividerRows: 1,
		Draw:        p.row,
		Empty:       "Loading…",
	}
	if totals := p.all.Totals; totals.Count > 0 {
		listing.Count = format.Count(totals.Count, "script")
		if totals.Failed > 0 {
			listing.Count = fmt.Sprintf("%d of %d failed", totals.Failed, totals.Count)
		}
		listing.Above = p.shell.Dim.Render(format.Join("est. "+format.Savings(totals.Saved()), format.Took(totals.TookMS)))
	}
	return p.list.ViewWith(width, height, listing, p.viewItem)
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	entry := p.list.Items[i]
	marker, name := s.Pointer(selected, entry.headline())
	if !entry.isTemplate() {
		sign, style := statusSign(s, entry.Status)
		age := s.Dim.Render(format.Age(time.Since(entry.CreatedAt)))
		facts := format.Join(format.Count(entry.CallCount, "call"), safe.Line(entry.Client))
		return widget.Spread(marker+style.Render(sign)+" "+name, age, width) + "\n   " + s.Dim.Render(facts)
	}

	divider := ""
	if i == p.list.Top() || !p.list.Items[i-1].isTemplate() {
		divider = s.Rule("templates", width) + "\n"
	}
	return divider + marker + "  " + name + "\n   " + s.Dim.Render(safe.Line(api.Headline(entry.template.Source)))
}

func statusSign(s *widget.Shell, status api.ScriptStatus) (sign string, style themes.Style) {
	switch status {
	case api.ScriptCompleted:
		return "✓", s.Good
	case api.ScriptFailed:
		return "✗", s.Bad
	default:
		return "●", s.Accent
	}
}
