package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// watchedAgent is a coding agent whose hooks report to a Mimir. A real process stands in for it.
type watchedAgent struct {
	*mimir
	session, folder string
	process         *exec.Cmd
}

func (m *mimir) newAgent(session string) *watchedAgent {
	m.Helper()
	a := &watchedAgent{mimir: m, session: session, folder: filepath.Join(m.TempDir(), "shop")}
	if err := os.Mkdir(a.folder, 0o700); err != nil {
		m.Fatal(err)
	}
	a.git("init", "--initial-branch", "main")
	a.process = exec.CommandContext(m.Context(), "sleep", "3600")
	if err := a.process.Start(); err != nil {
		m.Fatal(err)
	}
	m.Cleanup(a.kill)
	return a
}

func (a *watchedAgent) kill() {
	_ = a.process.Process.Kill()
	_ = a.process.Wait()
}

func (a *watchedAgent) git(arguments ...string) {
	a.Helper()
	identity := []string{"-c", "user.name=Tester", "-c", "user.email=tester@example.com"}
	command := exec.CommandContext(a.Context(), "git", append(identity, arguments...)...)
	command.Dir = a.folder
	if output, err := command.CombinedOutput(); err != nil {
		a.Fatalf("git %q: %v\n%s", arguments, err, output)
	}
}

func (a *watchedAgent) write(name, text string) {
	a.Helper()
	if err := os.WriteFile(filepath.Join(a.folder, name), []byte(text), 0o600); err != nil {
		a.Fatal(err)
	}
}

func (a *watchedAgent) origin() op.Origin { return op.Origin{Role: op.Agent, Folder: a.folder} }

func (a *watchedAgent) report(event api.AgentEvent) {
	a.Helper()
	event.Agent = "pi"
	event.Session = a.session
	event.Process = api.Process{PID: a.process.Process.Pid}
	if _, err := api.RecordEvent.Call(a.Context(), a.engine.Registry.As(a.origin()), event); err != nil {
		a.Fatal(err)
	}
}

func (a *watchedAgent) say(kind api.EventKind, text string) {
	a.Helper()
	a.report(api.AgentEvent{Kind: kind, Text: text})
}

func commandInput(command string) op.Object {
	encoded, _ := json.Marshal(api.ToolInput{"command": command})
	return op.Object{RawMessage: encoded}
}

// ran reports a command and its result.
func (a *watchedAgent) ran(command, result string) {
	a.Helper()
	event := api.AgentEvent{Kind: api.EventCall, Tool: "bash", Input: commandInput(command), Call: fmt.Sprint(rand.Int())}
	a.report(event)
	event.Kind = api.EventResult
	event.Text = result
	a.report(event)
}

// ask asks to run a command, as an agent that shows its own prompt at some time.
func (a *watchedAgent) ask(command string, shown api.PromptShown) <-chan api.Ruling {
	request := api.Permission{Agent: "pi", Session: a.session, Tool: "bash", OwnPrompt: true, PromptShown: shown}
	return a.requestPermission(a.Context(), a.origin(), request, string(commandInput(command).RawMessage))
}

func (a *watchedAgent) row() api.Session {
	a.Helper()
	return call(a.mimir, api.GetSession, api.Ref{ID: a.session}).Session
}

func (a *watchedAgent) wantRow(activity api.Activity, last string) {
	a.Helper()
	row := a.row()
	wantEqual(a, "the activity", row.Activity, activity)
	wantEqual(a, "the last action", row.Last, last)
}

// conversation returns a line for each event.
func (a *watchedAgent) conversation() string {
	var lines []string
	for _, event := range call(a.mimir, api.GetConversation, api.ConversationQuery{ID: a.session}).Events {
		lines = append(lines, strings.TrimSpace(string(event.Kind)+" "+event.Text))
	}
	return strings.Join(lines, "\n")
}

func (m *mimir) openConsole() {
	go func() { _, _ = try(m, api.HoldConsoleOpen, op.None{}) }()
	m.awaitStatus(func(s api.Status) bool { return s.Consoles == 1 })
}

func TestASessionsRowFollowsItsEvents(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	a.say(api.EventStart, "")
	a.wantRow(api.ActivityYourTurn, "")
	a.say(api.EventPrompt, "Move login to tokens")
	a.ran("make test", "ok")
	a.wantRow(api.ActivityWorking, "make test")
	a.say(api.EventTurnEnd, "7 or 30 days?")
	a.wantRow(api.ActivityYourTurn, "7 or 30 days?")
	a.say(api.EventPrompt, "<task-notification>the job is done</task-notification>")
	a.say("a_kind_of_the_future", "x")
	a.wantRow(api.ActivityWorking, "")
	a.say(api.EventFailure, "credit balance too low")
	a.say(api.EventFailure, "credit balance too low")
	a.say(api.EventTurnEnd, "")
	a.restart()
	a.wantRow(api.ActivityFailed, "credit balance too low")

	wantEqual(t, "the title", a.row().Title, "Move login to tokens")
	wantEqual(t, "prompts", a.row().Prompts, 1)
	call(a.mimir, api.NameSession, api.SessionText{ID: "s1", Text: " Log\nin "})
	wantEqual(t, "the title after naming", a.row().Title, "Log in")
	_, err := try(a.mimir, api.NameSession, api.SessionText{Text: "Another"})
	wantErrorWith(t, "naming no session", err, "name the session")

	a.kill()
	a.eventually(func() bool { return a.row().Cause == api.EventKilled })
	wantEqual(t, "the conversation", a.conversation(), `start
prompt Move login to tokens
call make test
result ok
turn_end 7 or 30 days?
failure credit balance too low
killed`)
}

func TestEventsInAnyOrderAndTwiceLeaveTheSameSession(t *testing.T) {
	a := open(t, obedient).newAgent("")
	random := rand.New(rand.NewPCG(1, 2))
	began := time.Now().Add(-time.Minute)
	for _, story := range []string{
		"start prompt call result call",
		"start prompt call result turn_end",
		"prompt call waiting",
		"prompt call waiting answered",
		"prompt call failure turn_end",
		"prompt call interrupt turn_end",
		"prompt turn_end prompt call",
		"prompt turn_end prompt turn_end",
		"prompt failure prompt failure",
		"prompt call result turn_end end",
		"prompt turn_end end start",
		"prompt turn_end end killed",
	} {
		var events []api.AgentEvent
		for i, kind := range strings.Fields(story) {
			at := began.Add(time.Duration(i) * time.Millisecond)
			events = append(events, api.AgentEvent{ID: fmt.Sprint(i), Kind: api.EventKind(kind), At: at, Text: fmt.Sprint(i)})
		}
		outcomeOf := func(arrivals []api.AgentEvent) string {
			a.session = fmt.Sprint("s", random.Int())
			for _, event := range arrivals {
				event.ID += a.session
				a.report(event)
			}
			return fmt.Sprintf("%s by %s\n%s", a.row().Activity, a.row().Cause, a.conversation())
		}

		want := outcomeOf(events)
		for range 12 {
			arrivals := slices.Concat(events, events[random.IntN(len(events)):])
			random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
			if got := outcomeOf(arrivals); got != want {
				t.Fatalf("%q, arriving as %+v: got\n%s\nwant\n%s", story, arrivals, got, want)
			}
		}
	}
}

func TestARequestStaysWhileItsAgentIsBlockedAndGoesWhenItMovesOn(t *testing.T) {
	m := open(t, obedient)
	m.openConsole()
	for name, moveOn := range map[string]func(*watchedAgent){
		"it ran the command": func(a *watchedAgent) { a.ran("make test", "ok") },
		"it ended its turn":  func(a *watchedAgent) { a.say(api.EventTurnEnd, "Left it") },
		"it was interrupted": func(a *watchedAgent) { a.say(api.EventInterrupt, "") },
		"it got a prompt":    func(a *watchedAgent) { a.say(api.EventPrompt, "Do something else") },
	} {
		a := m.newAgent(name)
		a.say(api.EventPrompt, "Fix it")
		ruled := a.ask("make test", api.PromptMeanwhile)
		asked := m.awaitPending(1)[0]
		wantEqual(t, "the request's session", asked.SessionTitle, "Fix it")

		a.ran("ls", "a call that ran beside it")
		a.report(api.AgentEvent{Kind: api.EventTurnEnd, Subagent: true})
		a.wantRow(api.ActivityBlocked, "make test")
		wantEqual(t, "the row's request", a.row().Approval, asked.ID)

		moveOn(a)
		wantEqual(t, "the ruling after "+name, receive(t, ruled).Outcome, api.AskThere)
		_, err := try(m, api.Decide, api.Decision{ID: asked.ID})
		wantErrorWith(t, "a rejection after "+name, err, api.AnsweredThere)
		wantEqual(t, "the row's request after "+name, a.row().Approval, "")
	}
}

func TestAnAgentThatShowsNothingMeanwhileIsHeldOnlyWhileTheOperatorIsThere(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	a.config.Patience = time.Hour
	a.restart()
	a.openConsole()
	a.say(api.EventPrompt, "Fix it")
	wantEqual(t, "the ruling with nobody there", receive(t, a.ask("make a", api.PromptAfterwards)).Outcome, api.AskThere)
	asked := a.awaitPending(1)[0]
	wantEqual(t, "that it waits in its terminal", asked.InTerminal, true)
	a.wantRow(api.ActivityBlocked, "make a")
	_, err := try(a.mimir, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	wantErrorWith(t, "approving it in Mimir", err, "can only be answered there")
	a.ran("make a", "")
	a.awaitPending(0)

	call(a.mimir, api.NoteKeypress, op.None{})
	ruled := a.ask("make b", api.PromptAfterwards)
	call(a.mimir, api.Decide, api.Decision{ID: a.awaitPending(1)[0].ID, Approve: true})
	wantEqual(t, "the ruling from the console", receive(t, ruled).Outcome, api.Allow)

	ruled = a.ask("make c", api.PromptAfterwards)
	wantEqual(t, "that it waits in its terminal", a.awaitPending(1)[0].InTerminal, false)
	call(a.mimir, api.NoteLeaving, op.None{})
	wantEqual(t, "the ruling once the operator has left", receive(t, ruled).Outcome, api.AskThere)

	a.restart()
	a.wantRow(api.ActivityBlocked, "make c")
	a.kill()
	a.awaitPending(0)
}

func TestARuleForASessionEndsWithIt(t *testing.T) {
	m := open(t, obedient)
	m.openConsole()
	a := m.newAgent("s1")
	a.say(api.EventPrompt, "Fix it")
	ruled := a.ask("make test", api.PromptMeanwhile)
	call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true, Rule: api.WiderRule, Scope: "session"})
	receive(t, ruled)
	wantEqual(t, "the ruling", receive(t, a.ask("make test T=a 2>&1", api.PromptMeanwhile)).Outcome, api.Allow)

	other := *a
	other.session = "s2"
	ruled = other.ask("make test", api.PromptAfterwards)
	wantEqual(t, "another session's ruling", receive(t, ruled).Outcome, api.AskThere)
	a.say(api.EventEnd, "")
	wantEqual(t, "rules after the session", len(call(m, api.ListRules, op.None{}).Rules), 0)
}

func TestEventsKeepNoSecretAndCanBeRedacted(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	token := "ghp_" + "x7Kq2mZp9Lw4Rt6Yb1Nc8Vd3Hf5Jg0SsAaUu"
	a.say(api.EventPrompt, "Deploy")
	a.ran("curl -H 'Authorization: Bearer "+token+"' x", "got <private>pin 4417</private>")
	a.ran("cat .env", "PORT=8137")
	a.ran("cat big", "first "+strings.Repeat("middle-line\n", 50_000)+token+" last")
	a.ran("login hunter2", "hunter2 is in")
	a.say(api.EventTurnEnd, "I used hunter2 and "+token)
	wantAtMost(t, "the conversation's size", len(a.conversation()), 5000)
	wantContains(t, "the conversation", a.conversation(), "result first middle-line")

	a.redact("hunter2")
	a.ran("login hunter2", "again")
	a.wantNowhereOnDisk(token, "pin 4417", "PORT=8137", "hunter2")
	wantContains(t, "the conversation", a.conversation(), "call login [REDACTED]\nresult again")
}

func TestAProjectWhosePromptsAreNotKeptShowsOnlyActivity(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	call(a.mimir, api.SetCapture, api.Capture{Project: "shop"})
	a.say(api.EventPrompt, "about zebras")
	a.ran("grep zebras", "zebras")
	a.wantRow(api.ActivityWorking, "bash")
	a.say(api.EventTurnEnd, "two zebras")
	wantEqual(t, "the activity", a.row().Activity, api.ActivityYourTurn)
	a.wantNowhereOnDisk("zebras")
}

func TestARowCountsItsFoldersChangesAndRunsNoCommandOfTheRepositorys(t *testing.T) {
	a := open(t, obedient).newAgent("s1")
	a.write("old.txt", "one\ntwo\n")
	a.write(".gitattributes", "*.txt filter=x diff=x\n")
	a.git("add", ".")
	a.git("commit", "--message", "Begin")
	a.git("switch", "--create", "cart")
	planted := filepath.Join(t.TempDir(), "planted")
	for _, setting := range []string{"core.fsmonitor", "filter.x.clean", "diff.x.textconv", "diff.external"} {
		a.git("config", setting, "touch "+planted+"; cat")
	}

	a.write("old.txt", "one\n2\n3\n")
	a.write("new.txt", "new\n")
	a.ran("edit", "")
	a.eventually(func() bool { return a.row().LinesAdded == 3 })
	wantEqual(t, "lines removed", a.row().LinesRemoved, 1)
	wantEqual(t, "the branch", a.row().Branch, "cart")
	patch := call(a.mimir, api.GetFolderDiff, api.Ref{ID: "s1"}).Patch
	wantContains(t, "the patch", patch, "-two\n+2\n+3\n")
	wantContains(t, "the patch", patch, "+++ b/new.txt\n+new\n")
	if _, err := os.Stat(planted); err == nil {
		t.Error("a command from the repository's settings was run, want none")
	}
}

func TestAnAgentCannotActOnSessionsOrAddRules(t *testing.T) {
	m := open(t, obedient)
	offered := m.engine.Registry.For(op.Agent)
	for _, name := range []string{
		api.MessageSession.Name, api.InterruptSession.Name, api.StartAgent.Name, api.ReopenSession.Name,
		api.GoToSession.Name, api.AddRule.Name, api.AddStarterRules.Name, api.GetConversation.Name,
	} {
		for _, entry := range offered {
			if entry.Name == name {
				t.Errorf("agents can call %s, want only the operator to", name)
			}
		}
	}
	wantAtLeast(t, "operations for agents", len(offered), 50)
}
