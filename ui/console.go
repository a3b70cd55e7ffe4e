// Package ui is the console. Its root owns the layout, the focus and the keys
// that work everywhere; each pane is a package below it.
package ui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/approvals"
	"mimir/ui/clients"
	"mimir/ui/code"
	"mimir/ui/endpoints"
	"mimir/ui/graphs"
	"mimir/ui/memory"
	"mimir/ui/rules"
	"mimir/ui/runs"
	"mimir/ui/sessions"
	"mimir/ui/widget"
)

const (
	// coalesce is the least time between two rounds of reading.
	coalesce = 50 * time.Millisecond
	// recheck is how often a connErr owner or a missing model is looked for.
	recheck = 2 * time.Second
)

// Seat is how the console reaches the engine, in this process or in another.
type Seat interface {
	op.Caller
	// Needed reports whether runs or clients depend on this process.
	Needed(context.Context) bool
	// Claim starts the engine in this process, if no other has it.
	Claim(context.Context) error
	// Suspend hands over or stops the engine in this process, so that the process can be stopped. Resume undoes that.
	Suspend(context.Context) error
	Resume(context.Context) error
}

// Options is what the console is opened with.
type Options struct {
	Seat   Seat
	Notice string // shown at the start

	Theme, ThemeFolder string
	SaveTheme          func(name string) error
	ReadOnly, Mouse    bool
	// Agents finds the coding agents on this machine.
	Agents func() []Agent
}

// Run shows the console until the user quits or ctx is done. It reports whether
// the user asked for the engine to stop, although something depends on it.
func Run(ctx context.Context, options Options) (stop bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := newConsole(ctx, options)
	fmt.Print(pushTitle)
	defer fmt.Print(popTitle)
	_, err = tea.NewProgram(c, tea.WithContext(ctx), tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithFPS(1)).Run()
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return c.stop, err
}

type console struct {
	shell     *widget.Shell
	options   Options
	runs      *runs.Pane
	approvals *approvals.Pane
	memory    *memory.Pane
	sessions  *sessions.Pane
	// panes have numbers. views have none, and are read only while they are on show.
	panes, views      []widget.Pane
	current, previous widget.Pane
	// sawMemory says that the user has been to that pane, so its notices can stay there.
	sawMemory bool

	// held is the keys that wait for a read, oldest first.
	held []keystroke

	width, height int
	painter       painter
	revision      int64
	status        widget.Reader
	models        widget.Reader
	agents        []Agent
	title         string
	lastKeypress  time.Time
	connErr       error // why no owner answers
	quitting      bool
	stop          bool
	suspending    bool // from ctrl+z until the console is continued
}

func newConsole(ctx context.Context, options Options) *console {
	s := &widget.Shell{Context: ctx, Caller: options.Seat, ReadOnly: options.ReadOnly}
	c := &console{shell: s, options: options, runs: runs.New(s), memory: memory.New(s), sessions: sessions.New(s)}
	c.approvals = approvals.New(s, c.announce)
	c.panes, c.views = []widget.Pane{c.runs, c.approvals, c.memory, c.sessions, code.New(s)}, []widget.Pane{graphs.New(s), rules.New(s), clients.New(s), endpoints.New(s)}
	c.current, c.previous, s.Go = c.runs, c.runs, c.routes()
	if c.applyTheme(options.Theme); options.Notice != "" {
		s.Notify(s.Warn, options.Notice)
	}
	return c
}

func (c *console) routes() widget.Routes {
	s := c.shell
	return widget.Routes{
		Run:       func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.runs), c.runs.Show(id)) },
		NewRun:    func(g api.GraphChoice) tea.Cmd { return c.runs.AskForInput(g) },
		Approval:  func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.approvals), c.approvals.Show(id)) },
		Approvals: func(filter string) tea.Cmd { return tea.Batch(c.switchTo(c.approvals), c.approvals.Narrow(filter)) },
		Memories:  func(search api.Search) tea.Cmd { return tea.Batch(c.switchTo(c.memory), c.memory.Show(search)) },
		Session:   func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.sessions), c.sessions.Show(id)) },
		SessionOfRun: func(id string) tea.Cmd {
			return widget.Do(s, api.SessionOfRun, api.Ref{ID: id}, func(session api.Ref, err error) tea.Cmd {
				if err != nil {
					s.Notify(s.Warn, err.Error())
					return nil
				}
				return s.Go.Session(session.ID)
			})
		},
		Back: func() tea.Cmd { return c.switchTo(c.previous) },
	}
}

func (c *console) switchTo(pane widget.Pane) tea.Cmd {
	if pane != c.current && slices.Contains(c.panes, c.current) {
		c.previous = c.current
	}
	if c.current, c.sawMemory = pane, c.sawMemory || pane == c.memory; pane == c.approvals {
		c.approvals.Enter()
	}
	if slices.Contains(c.views, pane) {
		return refreshPanes(op.Topics(), pane)
	}
	return nil
}

func (c *console) Init() tea.Cmd {
	return tea.Batch(c.watchChanges(), c.holdConsoleOpen(), c.tick(), c.lookForModel(), c.findAgents(func() {}))
}

func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	active := true
	switch msg := msg.(type) {
	case clockTick:
		next, active = msg(), c.shell.Status.Working+c.shell.Status.Approvals > 0
	case widget.Then:
		next = msg()
	case tea.KeyMsg:
		next, c.painter.due = tea.Batch(c.noteKeypress(), c.press(msg)), true
	case tea.ResumeMsg:
		next = c.resume()
	case tea.MouseMsg:
		next, c.painter.due = tea.Batch(c.noteKeypress(), c.point(msg)), true
	case tea.WindowSizeMsg: // also once another program has had the terminal
		c.width, c.height, c.painter.rows, c.painter.due = msg.Width, msg.Height, nil, true
		if c.options.Mouse { // Bubble Tea would not turn it on again
			next = tea.EnableMouseCellMotion
		}
	}
	c.noteView()
	c.dropStaleKeys()
	next = tea.Batch(next, c.releaseKeys())
	return c, tea.Batch(next, c.painter.request(active))
}

// tick redraws, so that clocks and ages move.
func (c *console) tick() tea.Cmd {
	pace := time.Second
	if c.shell.Status.Working > 0 {
		pace = 200 * time.Millisecond
	}
	if pane, ticks := c.current.(interface{ Tick() tea.Cmd }); ticks && c.connErr == nil {
		return tea.Batch(clockTickAfter(pace, c.tick), pane.Tick())
	}
	return clockTickAfter(pace, c.tick)
}

// watchChanges follows the change feed for as long as the console is open.
func (c *console) watchChanges() tea.Cmd {
	return widget.Do(c.shell, api.WatchChanges, api.Seen{Revision: c.revision}, func(changes api.Changes, err error) tea.Cmd {
		if c.connErr = err; err != nil {
			c.revision = 0
			return widget.After(recheck/4, c.watchChanges)
		}
		c.revision = changes.Revision
		return tea.Batch(c.refresh(changes.Topics), widget.After(coalesce, c.watchChanges))
	})
}

func (c *console) refresh(topics []op.Topic) tea.Cmd {
	panes := c.panes
	if !slices.Contains(panes, c.current) {
		panes = append(slices.Clip(panes), c.current)
	}
	return tea.Batch(widget.Read(c.shell, &c.status, api.GetStatus, op.None{}, c.showStatus), refreshPanes(topics, panes...))
}

func refreshPanes(topics []op.Topic, panes ...widget.Pane) tea.Cmd {
	var reads []tea.Cmd
	for _, topic := range topics {
		for _, pane := range panes {
			reads = append(reads, pane.Refresh(topic))
		}
	}
	return tea.Batch(reads...)
}

func (c *console) showStatus(status api.Status, err error) tea.Cmd {
	if err != nil {
		return nil // the feed reports a connErr owner
	}
	before, pull := c.shell.Status.Endpoint.Pull, status.Endpoint.Pull
	c.shell.Status = status
	switch {
	case pull == nil || !pull.Done || before == nil || before.Done:
	case pull.Error != "":
		c.shell.Report("", errors.New(pull.Error))
	default:
		c.shell.Report("pulled "+pull.Model, nil)
	}
	return nil
}
