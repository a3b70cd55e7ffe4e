package main

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

var busyNotes = flag.Int("notes", 3000, "how many notes are imported and redacted while prompts arrive by hook")

// prompt sends a prompt through Claude Code's hook, and waits for the hook to end.
func (u *user) prompt(text string) {
	u.Helper()
	_, reply := u.startHook("claude-code", "UserPromptSubmit", fmt.Sprintf(`,"prompt":%q`, text))
	reply()
}

// awaitPrompts returns the prompts of the hooks' session, oldest first, once there are at least count.
func (u *user) awaitPrompts(count int) []string {
	u.Helper()
	var texts []string
	u.eventually(fmt.Sprint(count, " prompts are stored"), func() bool {
		texts = nil
		for _, record := range query[api.SessionDetail](u, "sessions", "show", agentSession).Records {
			texts = append(texts, record.Content)
		}
		return len(texts) >= count
	})
	return texts
}

func TestNoPromptIsLostThroughAnImportAndARedaction(t *testing.T) {
	u := newUser(t, echo)
	u.timeout = 10 * time.Minute
	notes := make([]map[string]any, *busyNotes)
	for i := range notes {
		notes[i] = map[string]any{
			"id":         i + 1,
			"sync_id":    fmt.Sprint("obs-", i),
			"session_id": "old",
			"type":       "manual",
			"project":    "p",
			"scope":      "project",
			"title":      fmt.Sprint("Note ", i),
			"content":    fmt.Sprintf("Note %d says that room%d has the code swordfish%d.", i, i%977, i%50),
			"created_at": "2026-01-01 00:00:00",
			"updated_at": "2026-01-01 00:00:00",
		}
	}
	file := u.write("export.json", string(jsonval.Encode(map[string]any{"version": "0.1.0", "observations": notes})))
	u.prompt("prompt 0")

	var work sync.WaitGroup
	done := make(chan struct{})
	work.Go(func() {
		defer close(done)
		for _, args := range [][]string{{"import", file}, {"redact", "swordfish7", "--yes"}} {
			if r := u.run(append([]string{"memory"}, args...)...); r.code != 0 {
				t.Errorf("%v: got %.500v, want success", args, r)
			}
		}
	})
	sent := 1
	var slowest time.Duration
	tick := time.Tick(100 * time.Millisecond)
	for working := true; working; sent++ {
		began := time.Now()
		u.prompt(fmt.Sprint("prompt ", sent))
		slowest = max(slowest, time.Since(began))
		select {
		case <-tick:
		case <-done:
			working = false
		}
	}
	work.Wait()
	// A prompt that was spooled is stored a little later. The count is of all, though the session shows only its latest.
	u.timeout = time.Minute
	stored := func() int { return query[api.SessionDetail](u, "sessions", "show", agentSession).Prompts }
	u.eventually(fmt.Sprint("all ", sent, " prompts are stored"), func() bool { return stored() >= sent })
	if got := stored(); got != sent {
		t.Errorf("got %d prompts, want %d", got, sent)
	}
	t.Logf("%d prompts; the slowest hook took %s", sent, slowest)
}

func TestAHookSpoolsItsPromptWhileNoMimirCanTakeIt(t *testing.T) {
	u := newUser(t, echo)
	u.prompt("first")
	stopped := u.status().PID
	_ = syscall.Kill(stopped, syscall.SIGSTOP)
	u.prompt("second, with <private>swordfish</private>")
	if files := u.filesHolding("swordfish"); files != nil {
		t.Errorf("got the private span in %v, want it nowhere", files)
	}
	_ = syscall.Kill(stopped, syscall.SIGCONT)
	u.prompt("third")
	if got, want := strings.Join(u.awaitPrompts(3), "|"), "first|second, with [REDACTED]|third"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThePromptsThatPiHandsOverAreStoredOnceAtTheNextStart(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	handOver := func(members string) {
		t.Helper()
		event := fmt.Sprintf(`{"session":%q,"folder":%q,%s}`, agentSession, u.home+"/shop", members)
		_, wait := u.start(event, "hook", "pi")
		if r := wait(); r.code != 0 {
			t.Fatalf("got %+v, want success", r)
		}
	}
	u.serve().expect(fmt.Sprintf(`POST /events {"session":%q,"id":"a","kind":"prompt","text":"first"}`, agentSession), 200)
	u.mustRun("stop")
	handOver(`"id":"a","kind":"prompt","text":"first"`) // whose reply Pi never got
	handOver(`"id":"b","kind":"prompt","text":"second"`)
	u.mustRun("restart")
	if got, want := strings.Join(u.awaitPrompts(2), "|"), "first|second"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
