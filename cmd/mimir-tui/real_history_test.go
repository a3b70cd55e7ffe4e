//go:build real

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
)

// replyWords has for each agent a word that only its reply has.
var replyWords = map[string]string{
	"claude-code": "quince", "codex": "medlar", "pi": "loquat", "gemini": "damson", "opencode": "sapote",
}

// workUnwatched has an agent write a file, run two commands and reply, allowing whatever it asks.
func (r *agentRig) workUnwatched(name, password string) *tmuxWindow {
	r.Helper()
	w := r.start(name)
	r.model.On("Ship "+name,
		writeFile("cart-"+name+".go", "package cart\n"), runCommand("echo "+password+" | tee out.txt"),
		runCommand("ls nothere > out.txt"), say("Shipped the "+replyWords[name]))
	w.allowAllAfter("Ship "+name+" with "+password, replyWords[name])
	return w
}

// allowAllAfter types a prompt, and allows whatever the agent asks until it shows a reply.
func (w *tmuxWindow) allowAllAfter(prompt, reply string) {
	w.rig.Helper()
	w.typePrompt(prompt)
	for !w.showsAny(reply) {
		w.await("asks or replies", func() bool { return w.showsOwnPrompt() || w.showsAny(reply) })
		if w.showsOwnPrompt() {
			w.allow()
		}
	}
}

func (r *agentRig) sessionWith(word string) (id string) {
	r.Helper()
	r.eventually("a session has "+word, func() bool {
		hits := query[api.HistoryFound](r.user, "sessions", "search", word).Hits
		if len(hits) == 1 {
			id = hits[0].Session
		}
		return id != ""
	})
	return id
}

// filesHolding lists the files in the home that hold a text, apart from the programs that the agents keep there.
func (r *agentRig) filesHolding(text string) (paths []string) {
	mustSucceed(r, filepath.WalkDir(r.home, func(path string, entry fs.DirEntry, _ error) error {
		if slices.Contains([]string{"node_modules", "packages"}, entry.Name()) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() {
			if strings.Contains(r.read(strings.TrimPrefix(path, r.home)), text) {
				paths = append(paths, path)
			}
		}
		return nil
	}))
	return paths
}

func TestRealAgentsAreFoundRecoveredAndRedacted(t *testing.T) {
	const password = "hunter2-staging-77"
	r := newAgentRig(t)
	r.write("shop/.gitignore", "out.txt\n") // or else OpenCode keeps the password in a git store
	var windows []*tmuxWindow
	for _, name := range agentNames {
		windows = append(windows, r.workUnwatched(name, password))
	}

	r.mustRun("sessions", "import", "--yes")
	sessions := map[string]api.SessionDetail{}
	for _, name := range agentNames {
		s := query[api.SessionDetail](r.user, "sessions", "show", r.sessionWith(replyWords[name]))
		sessions[name] = s
		wantEqual(t, "the agent", s.Agent, name)
		wantEqual(t, name+"'s tokens", s.Usage.Sum(), 4*(inputTokensPerReply+outputTokensPerReply))
		wantInOrder(t, r.mustRun("sessions", "recover", s.ID), "Ship "+name, "Files changed\n- cart-"+name+".go",
			"| tee out.txt` succeeded", "`ls nothere > out.txt` failed",
			"Last reply", "Shipped the "+replyWords[name], "branch main")
	}

	// The agents still run, so each session's file has to wait for its agent.
	var waiting []string
	for _, file := range query[api.Copies](r.user, "memory", "redact", password, "--transcripts", "--yes").Transcripts {
		if file.State == api.FileWaits && len(file.Sessions) == 1 && len(file.Sessions[0].Models) == 1 {
			waiting = append(waiting, file.Agent)
		}
	}
	wantEqual(t, "the agents whose sessions wait", strings.Join(slices.Sorted(slices.Values(waiting)), " "),
		"claude-code codex gemini opencode pi")
	for _, w := range windows {
		w.quit()
	}
	mustSucceed(t, os.Remove(r.folder+"/out.txt"))
	r.timeout *= 3 // Codex's daemon keeps a session open for a minute
	windows[0].await("and the others have been redacted", func() bool {
		return len(query[api.History](r.user, "sessions", "import", "--dry-run").Unredacted) == 0
	})
	wantEqual(t, "the files that still hold it", strings.Join(r.filesHolding(password), " "), "")

	for _, name := range agentNames {
		r.model.TakeBodies()
		r.model.On("Go on", say("Went on"))
		w := r.window(sessions[name].Reopen...)
		w.name = name
		w.awaitSteady("has resumed", func() bool { return w.showsAny(replyWords[name]) })
		w.typePrompt("Go on")
		w.awaitText("Went on")
		sent := r.model.TakeBodies()
		wantEqual(t, "that "+name+" sent its earlier turn", strings.Contains(sent, "Ship "+name+" with [REDACTED]"), true)
		wantEqual(t, "that "+name+" sent the password", strings.Contains(sent, "hunter2"), false)
		w.killForeground()
	}
}

func TestRealAgentsHandOverAndStoreNothingTwice(t *testing.T) {
	r := newBoardRig(t, agentNames...)
	r.mustRun("sessions", "import", "--yes")
	first := r.startAgent("pi")
	r.model.On(first.title, say("Shipped the quince"))
	first.typePrompt(first.title)
	original := first.awaitActivity(api.ActivityYourTurn, "Shipped the quince")
	r.start("codex").quit() // so that its hooks are trusted
	r.mustRun("rules", "add", "echo *")

	for _, name := range agentNames {
		reply := "Took over with a " + replyWords[name] + " tart"
		r.model.On("Take over the work", runCommand("echo once"), say(reply))
		r.model.TakeBodies()
		r.mustRun("sessions", "continue", original.ID, "--in", name)
		var next api.SessionDetail
		first.await("is continued in "+name, func() bool {
			id := query[api.SessionDetail](r.user, "sessions", "show", original.ID).ContinuedIn
			next = query[api.SessionDetail](r.user, "sessions", "show", id)
			if next.Agent == "gemini" && next.Activity == api.ActivityBlocked {
				r.tmux("send-keys", "-t", "rig:{end}", "Enter")
			}
			hasBothReplies := next.Usage.Sum() == 2*(inputTokensPerReply+outputTokensPerReply)
			return next.Continues == original.ID && next.Agent == name && next.Last == reply && hasBothReplies
		})
		wantContains(t, r.model.TakeBodies(), "Shipped the quince")
		wantAbsent(t, r.tmux("list-panes", "-a", "-F", "#{pane_start_command}"), "quince")
		wantEqual(t, name+"'s title", next.Title, "Continue: "+original.Title)

		r.mustRun("sessions", "import", "--again")
		var kinds []string
		for _, event := range query[api.SessionDetail](r.user, "sessions", "show", next.ID).Events {
			if event.Kind != api.EventStart {
				kinds = append(kinds, strings.Replace(string(event.Kind), "turn_end", "reply", 1))
			}
		}
		wantEqual(t, name+"'s events", strings.Join(kinds, " "), "prompt call result reply")
	}

	// Each copy of the brief is in a file that a redaction reaches. SQLite's log belongs to its database.
	reached := r.mustRun("memory", "redact", "Shipped the quince", "--transcripts")
	for _, path := range r.filesHolding("Shipped the quince") {
		if !strings.Contains(path, "/share/mimir/") {
			wantContains(t, reached, strings.TrimSuffix(path, "-wal"))
		}
	}
}

func TestRealAgentsCopiesForUndoingEditsAreRedactedOrNamed(t *testing.T) {
	const password = "hunter2-staging-77"
	r := newAgentRig(t)
	const checkpointing = `"general": {"checkpointing": {"enabled": true},`
	settings := r.read(".gemini/settings.json")
	r.write(".gemini/settings.json", strings.Replace(settings, `"general": {`, checkpointing, 1))
	for _, name := range []string{"claude-code", "gemini", "opencode"} {
		w := r.start(name)
		r.model.On("Begin", writeFile("app-"+name+".conf", "password = "+password+"\n"), say("Wrote it"))
		r.model.On("Change", writeFile("app-"+name+".conf", "no password\n"), say("Changed it"))
		w.allowAllAfter("Begin", "Wrote it")
		w.allowAllAfter("Change", "Changed it")
		w.quit()
	}
	wantContains(t, strings.Join(r.filesHolding(password), " "), "/.claude/file-history/")

	redacted := r.run("memory", "redact", password, "--transcripts", "--yes")
	wantExit(t, redacted, exitFailed)
	wantInOrder(t, redacted.stdout, "/.gemini/history/", "survives there", "/opencode/snapshot/", "survives there")
	wantEqual(t, "the plain files that still hold it", strings.Join(r.filesHolding(password), " "), "")
}
