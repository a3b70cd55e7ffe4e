package runs

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// tallScreen is the height from which the table stays above a run whose steps are open.
const tallScreen = 36

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	switch {
	case p.review != nil:
		return p.review.view(width, height)
	case p.loaded && p.all.Total == 0 && p.list.Err == nil:
		return p.welcome(width, height)
	case p.run == nil || p.list.Zoomed && !p.opened:
		return p.table(width, height)
	case p.list.Zoomed || p.opened && height < tallScreen:
		return p.run.view(width, height, true, p.list.Zoomed)
	}
	const frameAndHeadings = 3
	tableHeight := min(len(p.list.Items), max(height/3-2, 2)) + frameAndHeadings
	if p.list.Err != nil {
		tableHeight = max(tableHeight, height/2)
	}
	return p.table(width, tableHeight) + "\n" + p.run.view(width, height-tableHeight, p.opened, false)
}

func (p *Pane) table(width, height int) string {
	inside := widget.Inside(width)
	margin := "" // for the marks
	if p.list.Marks() > 0 {
		margin = " "
	}
	table := widget.NewTable(p.columns(), p.list.Shown(height-3), inside-len(margin))
	listing := widget.Listing{
		Title:     "Runs",
		Draw:      func(i int, _ bool, _ int) string { return table.Row(p.list.Items[i]) },
		Unfocused: p.opened,
		OnMouse:   func() { p.opened = false },
	}
	if len(p.list.Items) > 0 {
		listing.Above = margin + table.Headings(p.shell)
		listing.Count = fmt.Sprintf("%d of %d", p.list.Cursor()+1, p.all.Matching)
	}
	return p.list.ListBox(width, height, listing)
}

// columns returns the table's columns. The heading of each is the name of the order that sorts by it.
func (p *Pane) columns() []widget.Column[api.Run] {
	s := p.shell
	selected, _ := p.list.Selected()
	name := func(r api.Run) string {
		sign, style := StatusSign(s, r)
		marker, name := s.Pointer(r.ID == selected.ID, r.Graph)
		return marker + style.Render(sign) + " " + name
	}
	status := func(r api.Run) string {
		_, style := StatusSign(s, r)
		return style.Render(summary(r))
	}
	dim := func(text func(api.Run) string) func(api.Run) string {
		return func(r api.Run) string { return s.Dim.Render(safe.Line(text(r))) }
	}
	amount := func(count int) string { return format.If(count > 0, format.Amount(count)) }

	columns := []widget.Column[api.Run]{
		{Heading: "   GRAPH", Cell: name, Widest: 27},
		{Heading: "STATUS", Cell: status, Widest: 12},
		{Heading: "INPUT", Cell: func(r api.Run) string { return safe.Line(r.Input) }},
		{Heading: "MODEL", Cell: dim(func(r api.Run) string { return r.Model }), Widest: 24, Rank: 5},
		{Heading: "IN", Cell: func(r api.Run) string { return amount(r.PromptTokens) }, Rank: 3},
		{Heading: "OUT", Cell: func(r api.Run) string { return amount(r.CompletionTokens) }, Rank: 2},
		{Heading: "COST", Cell: func(r api.Run) string { return format.Cost(r.Cost) }, Rank: 1},
		{Heading: "FORKS", Cell: func(r api.Run) string { return amount(r.Forks) }, Rank: 4},
		{Heading: "TIME", Cell: dim(func(r api.Run) string { return format.Took(r.ClockMS) }), Rank: 6},
		{Heading: "AGE", Cell: dim(func(r api.Run) string { return format.Age(time.Since(r.CreatedAt)) })},
	}
	const firstAmount = 4
	for i := range columns {
		if i >= firstAmount {
			columns[i].Widest = 11
			columns[i].Right = true
		}
		if orderOf(columns[i]) == p.query.Sort {
			startsLow := i < firstAmount || i == len(columns)-1
			columns[i].Mark = cmp.Or(format.If(startsLow != p.query.Reversed, "↑"), "↓")
		}
	}
	return columns
}

func orderOf(column widget.Column[api.Run]) api.RunOrder {
	return api.RunOrder(strings.ToLower(strings.TrimSpace(column.Heading)))
}

// pickOrder asks what to sort by. Choosing the present order turns it round.
func (p *Pane) pickOrder() {
	var choices []widget.Choice
	for _, column := range p.columns() {
		order := orderOf(column)
		isCurrent := order == p.query.Sort
		choose := func() tea.Cmd {
			p.query.Reversed = isCurrent && !p.query.Reversed
			p.query.Sort = order
			return p.readList()
		}
		choice := widget.Choice{Name: string(order), Current: isCurrent, Choose: choose}
		choice.Aside = format.If(isCurrent, "turn it round")
		choices = append(choices, choice)
	}
	p.shell.Pick("Sort runs by")(choices)
}

// summary says in a word or two what matters most about a run.
func summary(r api.Run) string {
	const cells = 9
	switch {
	case r.Status == api.RunRunning && r.Hold == "":
		return format.Bar(r.NodesDone, r.NodesTotal, cells)
	case r.Changes == api.ChangesWaiting && r.Status == api.RunCompleted:
		return "to apply"
	case r.Status == api.RunCompleted && r.Failures > 0:
		return fmt.Sprintf("%d failed", r.Failures)
	case r.Rating != "":
		return "rated " + string(r.Rating)
	case r.Status == api.RunCompleted && r.DryRun:
		return "dry run"
	case r.ErrorCode == api.CodeRejected:
		return "rejected"
	}
	return format.RunStatus(r)
}
