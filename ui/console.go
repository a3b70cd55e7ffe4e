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
	"mimir/ui/usage"
	"mimir/ui/widget"
)

const (
	// coalesce is the least time between two rounds of reading while runs change, which they do with each token.
	// shortCoalesce is that time otherwise.
	coalesce      = 50 * time.Millisecond
	shortCoalesce = 15 * time.Millisecond
	// recheck is how often a lost owner or a missing model is looked for.
	recheck = 2 * time.Second
)

// Conn is how the console reaches the engine, in this process or in another.
type Conn interface {
	op.Caller
	// IsNeeded reports whether runs or clients depend on this process.
	IsNeeded(context.Context) bool
	// Claim starts the engine in this process, if no other process runs it.
	Claim(context.Context) error
	// Suspend hands over or stops the engine in this process, so that the process can be stopped. Resume undoes that.
	Suspend(context.Context) error
	Resume(context.Context) error
}

// Options is what the console is opened with.
type Options struct {
	Conn   Conn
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
	_, err = tea.NewProgram(c,
		tea.WithContext(ctx), tea.WithAltScreen(), tea.WithReportFocus(), tea.WithoutSignalHandler(), tea.WithFPS(1),
	).Run()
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
	graphs    *graphs.Pane
	// panes are reached by a number. All but graphs are always kept up to date.
	panes []widget.Pane
	// views are the panes that a letter reaches. A view is read only while it is shown.
	views []widget.Pane
	// previous is the numbered pane that was shown before current.
	current, previous widget.Pane
	// sawMemory says that the user has been to the Memory pane, so its notices need not show elsewhere.
	sawMemory bool

	// held has the keys that wait for a read, oldest first.
	held []keystroke

	width, height int
	painter       painter
	revision      int64 // of the change feed
	status        widget.Reader
	models        widget.Reader
	today         costToday
	agents        []Agent
	title         string
	lastKeypress  time.Time // that the engine was told of
	connErr       error     // why no owner answers
	quitting      bool      // the question about quitting has been asked
	stop          bool      // its answer was to stop the engine
	suspending    bool      // from ctrl+z until the console is continued
}

func newConsole(ctx context.Context, options Options) *console {
	s := &widget.Shell{Context: ctx, Caller: options.Conn, ReadOnly: options.ReadOnly}
	c := &console{shell: s, options: options, runs: runs.New(s), memory: memory.New(s), graphs: graphs.New(s)}
	c.approvals = approvals.New(s, c.announceApprovals)
	c.sessions = sessions.New(s, c.announceSessions)
	c.panes = []widget.Pane{c.runs, c.approvals, c.memory, c.sessions, code.New(s), c.graphs}
	c.views = []widget.Pane{rules.New(s), clients.New(s), endpoints.New(s), usage.New(s)}
	c.current = c.runs
	c.previous = c.runs
	s.Go = c.routes()

	c.applyTheme(options.Theme)
	if options.Notice != "" {
		s.Notify(s.Warn, options.Notice)
	}
	return c
}

func (c *console) routes() widget.Routes {
	return widget.Routes{
		Run:          func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.runs), c.runs.Show(id)) },
		NewRun:       c.runs.AskForInput,
		Approval:     func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.approvals), c.approvals.Show(id)) },
		Approvals:    func(text string) tea.Cmd { return tea.Batch(c.switchTo(c.approvals), c.approvals.SetFilter(text)) },
		Memories:     func(search api.Search) tea.Cmd { return tea.Batch(c.switchTo(c.memory), c.memory.Show(search)) },
		Session:      func(id string) tea.Cmd { return tea.Batch(c.switchTo(c.sessions), c.sessions.Show(id)) },
		SessionOfRun: c.showSessionOfRun,
		Terminal:     func(session string) tea.Cmd { return sessions.GoTo(c.shell, session) },
		Import:       func() tea.Cmd { return c.findTranscripts(c.askToImport) },
		Back:         func() tea.Cmd { return c.switchTo(c.previous) },
	}
}

func (c *console) showSessionOfRun(runID string) tea.Cmd {
	s := c.shell
	return widget.Do(s, api.SessionOfRun, api.Ref{ID: runID}, func(session api.Ref, err error) tea.Cmd {
		if err != nil {
			s.Notify(s.Warn, err.Error())
			return nil
		}
		return s.Go.Session(session.ID)
	})
}

func (c *console) switchTo(pane widget.Pane) tea.Cmd {
	if pane != c.current && slices.Contains(c.panes, c.current) {
		c.previous = c.current
	}
	c.current = pane

	switch {
	case pane == c.memory:
		c.sawMemory = true
	case pane == c.approvals:
		c.approvals.Enter()
	case pane == c.sessions:
		return c.sessions.Enter()
	case pane == c.graphs || slices.Contains(c.views, pane):
		return refreshPanes(op.Topics(), pane)
	}
	return nil
}

func (c *console) Init() tea.Cmd {
	return tea.Batch(
		c.watchChanges(), c.holdConsoleOpen(), c.tick(), c.lookForModel(),
		c.findAgents(func() {}), c.findTranscripts(func(api.History) {}),
	)
}

func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	active := true
	switch msg := msg.(type) {
	case clockTick:
		next = msg()
		active = c.shell.Status.Working+c.shell.Status.Approvals > 0
	case widget.Then:
		next = msg()
	case tea.KeyMsg:
		next = tea.Batch(c.noteKeypress(), c.press(msg))
		c.painter.due = true
	case tea.FocusMsg:
		next = c.noteKeypress()
	case tea.BlurMsg:
		next = c.noteLeaving()
	case tea.ResumeMsg:
		next = c.resume()
	case tea.MouseMsg:
		next = tea.Batch(c.noteKeypress(), c.handleMouse(msg))
		c.painter.due = true
	case tea.WindowSizeMsg: // also sent after another program has had the terminal
		next = c.resize(msg)
	}

	c.noteView()
	c.dropStaleKeys()
	next = tea.Batch(next, c.releaseKeys())
	return c, tea.Batch(next, c.painter.request(active))
}

// resize repaints the whole screen.
func (c *console) resize(size tea.WindowSizeMsg) tea.Cmd {
	c.width = size.Width
	c.height = size.Height
	c.painter.rows = nil
	c.painter.due = true
	if c.options.Mouse { // Bubble Tea would not turn the mouse on again
		return tea.EnableMouseCellMotion
	}
	return nil
}

// tick redraws, so that clocks and ages move.
func (c *console) tick() tea.Cmd {
	pace := time.Second
	if c.shell.Status.Working > 0 {
		pace = 200 * time.Millisecond
	}
	next := clockTickAfter(pace, c.tick)
	if c.connErr != nil {
		return next
	}
	if pane, ticks := c.current.(interface{ Tick() tea.Cmd }); ticks {
		next = tea.Batch(next, pane.Tick())
	}
	return tea.Batch(next, c.today.readIfDue(c.shell))
}

// watchChanges follows the change feed for as long as the console is open.
func (c *console) watchChanges() tea.Cmd {
	seen := api.FeedPosition{Revision: c.revision}
	return widget.Do(c.shell, api.WatchChanges, seen, func(changes api.Changes, err error) tea.Cmd {
		c.connErr = err
		if err != nil {
			c.revision = 0
			return widget.After(recheck/4, c.watchChanges)
		}
		c.revision = changes.Revision
		pause := coalesce
		if !slices.Contains(changes.Topics, op.TopicRuns) {
			pause = shortCoalesce
		}
		return tea.Batch(c.refresh(changes.Topics), widget.After(pause, c.watchChanges))
	})
}

// refresh reads the status again, and what the numbered panes and the current pane show of some topics.
func (c *console) refresh(topics []op.Topic) tea.Cmd {
	panes := slices.DeleteFunc(slices.Clone(c.panes), func(pane widget.Pane) bool { return pane == c.graphs })
	if !slices.Contains(panes, c.current) {
		panes = append(panes, c.current)
	}
	if slices.Contains(topics, op.TopicSessions) || slices.Contains(topics, op.TopicRuns) {
		c.today.isStale = true
	}
	readStatus := widget.Read(c.shell, &c.status, api.GetStatus, op.None{}, c.showStatus)
	return tea.Batch(readStatus, refreshPanes(topics, panes...))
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
		return nil // the change feed reports a lost owner
	}
	before := c.shell.Status.Endpoint.Pull
	pull := status.Endpoint.Pull
	c.shell.Status = status

	pullJustEnded := before != nil && !before.Done && pull != nil && pull.Done
	if !pullJustEnded {
		return nil
	}
	if pull.Error != "" {
		c.shell.Report("", errors.New(pull.Error))
	} else {
		c.shell.Report("pulled "+pull.Model, nil)
	}
	return nil
}
