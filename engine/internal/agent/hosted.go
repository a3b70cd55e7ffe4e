package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/host"
	"mimir/engine/internal/agent/acp"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/scratch"
	"mimir/engine/internal/run"
	"mimir/engine/internal/session"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const (
	// longestSilence is the default for timeout_ms. A host says nothing while one of its commands runs.
	longestSilence = 15 * time.Minute
	// mostHostTurns ends a conversation in which the host asks again and again for what is denied.
	mostHostTurns = 50
)

// hosted is the conversation of a host, which has its own tools, and its own turns with its model.
//
// Each prompt is a turn of the step, and each request for a permission is a part inside that turn. The host is started
// for the first turn that the log has no outcome for. So after a pause or a restart, its session is loaded in a new
// process, and it is told that it was interrupted. Close the conversation when done.
type hosted struct {
	site
	hostName  string
	keyPrefix string
	access    graph.ToolAccess
	model     string
	options   graph.ModelOptions
	// firstPrompt is repeated to a host that has lost its session.
	firstPrompt string
	// sessionID is the session to go on in, or nothing.
	sessionID    string
	turns, calls int

	// running is nil until the host has been started.
	running *runningHost
}

// runningHost is the process of a host, with the session that it has open.
type runningHost struct {
	Host
	*acp.Agent
	acp.Opened
	launch  host.Launch
	scratch *scratch.Folder
	board   *session.Driven
	release func()
	// earlierCost is what the session had cost before the current turn.
	earlierCost float64
	// reported is the host's status before the current turn.
	reported host.Status
}

func (h site) newHosted(hostName, keyPrefix string, access graph.ToolAccess, options graph.ModelOptions) *hosted {
	return &hosted{site: h, hostName: hostName, keyPrefix: keyPrefix, access: access, options: options}
}

// answer gives the host a prompt, and returns its last words once nothing more is to be said to it.
func (h *hosted) answer(ctx context.Context, prompt string) (string, error) {
	h.firstPrompt = cmp.Or(h.firstPrompt, prompt)
	for {
		h.turns++
		if h.turns > mostHostTurns {
			return "", errLimit("%s had not finished after %d denials and messages", h.hostName, mostHostTurns)
		}
		part := run.Part{
			Key: fmt.Sprint(h.keyPrefix, h.turns), Name: fmt.Sprint("turn ", h.turns), Kind: api.PartTurn,
			Model: h.model, Prompt: prompt,
		}
		outcome, err := h.step.Part(ctx, part, func() (run.Outcome, error) { return h.runTurn(ctx, part) })
		if err != nil {
			return "", err
		}
		h.sessionID = cmp.Or(outcome.Session, h.sessionID)
		if outcome.Carryover == nil {
			return outcome.Text, nil
		}
		prompt = jsonval.Text(outcome.Carryover)
	}
}

// runTurn returns an outcome whose Carryover is the next prompt, if the operator has more to say.
func (h *hosted) runTurn(ctx context.Context, part run.Part) (run.Outcome, error) {
	t := &hostTurn{hosted: h, key: part.Key}
	_, earlierTries := h.step.Interruptions()
	if err := t.catchUp(ctx); err != nil {
		return run.Outcome{}, err
	}
	if err := h.checkSettings(ctx, part.Key); err != nil {
		return run.Outcome{}, err
	}
	if err := h.step.Act(ctx); err != nil {
		return run.Outcome{}, err
	}

	prompt := part.Prompt
	if h.running == nil {
		if err := h.start(ctx); err != nil {
			return run.Outcome{}, h.explain(ctx, err)
		}
		if !h.running.WasLoaded && prompt != h.firstPrompt {
			prompt = h.firstPrompt + "\n\nYou have worked on that in this folder before. " + prompt
		}
	}
	if earlierTries > 0 {
		prompt += t.interruptionNotice()
	}
	outcome, err := t.run(ctx, prompt)
	return outcome, h.explain(ctx, err)
}

// checkSettings asks before a host is started in a folder whose settings may make it run what an agent has written.
func (h *hosted) checkSettings(ctx context.Context, turnKey string) error {
	names := h.place.ChangedSettings()
	if h.running != nil || len(names) == 0 {
		return nil
	}
	question := fmt.Sprintf("Start %s in %s? Earlier steps changed these files there, from which a coding agent takes "+
		"commands to run, with no question and no confinement.", h.hostName, h.folder())
	isApproved, err := h.confirm(ctx, turnKey+".settings", question, strings.Join(names, "\n"))
	if err == nil && !isApproved {
		return op.Errorf(api.CodeRejected, "%s was not started, since earlier steps changed %s", h.hostName, names[0])
	}
	return err
}

// start starts the host and opens its session. If that fails, close cleans up.
func (h *hosted) start(ctx context.Context) (err error) {
	if h.folder() == "" {
		return errHost("no folder is open to %s; start the run from a project's folder", h.hostName)
	}
	environment := h.HostEnvironment(h.step.Environment())
	found, err := h.FindHost(h.hostName, environment)
	if err != nil {
		return err
	}
	if !h.access.ReadOnly { // the host's own settings may let it change files with no request
		if err := h.place.BeforeChange(ctx); err != nil {
			return err
		}
	}

	r := &runningHost{Host: found, release: h.step.HostProcess()}
	h.running = r
	h.step.Observe(api.StepWaiting, "", "", "starts "+r.Title, api.Usage{Host: r.Name})
	if r.scratch, err = scratch.New(os.TempDir(), "mimir-host-"); err != nil {
		return err
	}
	environment = proc.Without(environment, r.CallerVariables...)
	r.launch = host.Launch{
		Program: r.program, Folder: h.folder(), Checkout: h.inCheckout(h.step).folder(),
		Environment: environment, Scratch: r.scratch.Path, Mimir: h.Mimir,
	}
	if r.Prepare != nil {
		added, err := r.Prepare(r.launch)
		if err != nil {
			return err
		}
		environment = append(environment, added...)
	}
	environment = append(environment, h.Hosts[r.Name].Variables...)
	if r.Agent, err = acp.Start(r.Adapter, h.folder(), environment); err != nil {
		return err
	}
	return h.openSession(ctx)
}

func (h *hosted) openSession(ctx context.Context) (err error) {
	r := h.running
	wanted := acp.Session{
		ID: session.AgentsOwnID(h.sessionID), Folder: h.folder(), Model: h.model, Effort: h.options.Effort,
		Patience: h.options.Timeout,
	}
	if r.ProtocolID != nil {
		wanted.ID = r.ProtocolID(wanted.ID)
	}
	if h.Mimir.Binary != "" && !r.isSetUp && !r.PreparesTools {
		wanted.Server = append([]string{h.Mimir.Binary}, h.Mimir.Arguments("mcp", "--tools", h.toolsets())...)
	}
	if r.Opened, err = r.Open(ctx, wanted); err != nil {
		return err
	}
	if r.reported, err = r.status(ctx); err != nil {
		return err
	}

	if r.WasLoaded {
		r.earlierCost = h.step.CostOfSession(h.sessionID)
	} else {
		h.sessionID = cmp.Or(r.reported.Session, r.ID)
	}
	r.board, err = h.Board.Drive(ctx, session.DrivenStart{
		Session: h.sessionID, Agent: r.Name, Transcript: r.reported.Transcript, Folder: h.folder(),
		Run: h.step.RunID(), Step: h.step.Path(), PID: r.PID(), Wake: r.Wake, IsNew: !r.WasLoaded,
	})
	if err == nil {
		h.sessionID = r.board.Session
	}
	return err
}

// toolsets gives a host memory, history and questions, less what is barred to the run. A run that the host started
// would escape the budgets of this one.
func (h *hosted) toolsets() string {
	leftOut := append([]string{api.ToolsetGraph, api.ToolsetCode, "permission_prompt"}, h.step.Request().Barred...)
	return "lean,-" + strings.Join(leftOut, ",-")
}

func (r *runningHost) status(ctx context.Context) (host.Status, error) {
	if r.ReadStatus == nil {
		return host.Status{}, nil
	}
	return r.ReadStatus(ctx, r.launch, r.ID)
}

// signInWords are in what the hosts say when they have no account, or one that is refused.
var signInWords = regexp.MustCompile(`(?i)authenticat|unauthori[sz]ed|\b401\b|/login|not (logged|signed) in|api.key`)

// explain turns a failure of the host's into that of the step.
func (h *hosted) explain(ctx context.Context, err error) error {
	if _, hasCode := errors.AsType[*op.Error](err); err == nil || hasCode || ctx.Err() != nil {
		return err
	}
	r := h.running
	if r == nil {
		return errHost("%s failed: %v", h.hostName, err)
	}
	if r.board != nil {
		r.board.Record(ctx, api.AgentEvent{Kind: api.EventFailure, Text: err.Error()})
	}
	_, isSignedOut := errors.AsType[acp.SignInError](err)
	switch {
	case r.SignIn != "" && (isSignedOut || signInWords.MatchString(err.Error())):
		return errHost("%s is not signed in; run `%s`, and then retry the run. It said: %v", r.Title, r.SignIn, err)
	case isSignedOut:
		return errHost("%s is not signed in; sign in with its own program, and then retry the run. It said: %v", r.Title, err)
	}
	return errHost("%s failed: %v", r.Title, err)
}

// close ends the host, with all that it started.
func (h *hosted) close(ctx context.Context) {
	r := h.running
	if r == nil {
		return
	}
	if r.board != nil {
		r.board.End(ctx)
	}
	if r.Agent != nil {
		r.Close()
	}
	if r.scratch != nil {
		_ = r.scratch.Close() // the next one sweeps up what is left
	}
	r.release()
}
