package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// boardOfFifty returns a console that shows 50 live sessions in one repository, each with a process of its own and
// 40 events. Half of them are working.
func boardOfFifty(b *testing.B) (*terminal, []hookedSession) {
	b.Helper()
	u := newUserAt(b, "http://127.0.0.1:1")
	mustSucceed(b, exec.CommandContext(b.Context(), "git", "init", u.home+"/shop").Run())
	c := u.console(160, 48)
	c.press("4", "No agent has had a session")

	var sessions []hookedSession
	for i := range 50 {
		s := u.newSession("claude-code", i)
		s.promptFromAProcess(fmt.Sprint("Task ", i))
		for step := range 20 {
			s.call(fmt.Sprint("make step", step))
			s.result(fmt.Sprint("make step", step), strings.Repeat("ok  shop/cart  0.2s\n", 30))
		}
		if i%2 == 0 {
			s.reply("Done")
		}
		sessions = append(sessions, s)
	}
	c.waitFor("25 your turn", "25 working")
	return c, sessions
}

// promptFromAProcess runs the prompt's hook under a process that stands in for Claude Code, and that stays.
func (s hookedSession) promptFromAProcess(text string) {
	const script = `export CLAUDE_PID=$$; "$0" hook claude-code; echo done; exec sleep 3600`
	ctx, stop := context.WithCancel(context.Background())
	agent := exec.CommandContext(ctx, "sh", "-c", script, s.command().Path)
	agent.Env = s.env
	agent.Stdin = strings.NewReader(s.input("UserPromptSubmit", "prompt", text))
	output, err := agent.StdoutPipe()
	mustSucceed(s, err)
	mustSucceed(s, agent.Start())
	s.Cleanup(func() {
		stop()
		_ = agent.Wait()
	})
	_, err = output.Read(make([]byte, 1))
	mustSucceed(s, err)
}

// geminiToolHook returns the command line that set-up gives Gemini CLI for a tool's call.
func (u *user) geminiToolHook() string {
	u.mustRun("setup", "gemini", "--yes")
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	mustSucceed(u, json.Unmarshal([]byte(u.read(".gemini/settings.json")), &settings))
	return settings.Hooks["BeforeTool"][0].Hooks[0].Command
}

// BenchmarkBoard times the real program on a pseudo-terminal of 160×48. The agents are only their hooks.
func BenchmarkBoard(b *testing.B) {
	c, sessions := boardOfFifty(b)
	pause := func() { <-time.After(time.Duration(50+rand.IntN(100)) * time.Millisecond) }

	b.Run("HookToFrame", func(b *testing.B) {
		var took []time.Duration
		for turn := 0; b.Loop(); turn++ {
			s := sessions[turn%25*2]
			s.prompt(fmt.Sprint("Go on ", turn))
			c.press("g") // so that the first row is on the screen
			pause()
			reply := fmt.Sprintf("R%dR", turn)
			var wait func() result
			took = append(took, c.drawnAfter(func() { wait = s.startHook("Stop", "last_assistant_message", reply) }, reply))
			wait()
		}
		reportTimes(b, "", took, 95)
	})

	// Gemini CLI is the one host that waits for the hook of a tool.
	b.Run("GeminiToolHook", func(b *testing.B) {
		line := c.geminiToolHook()
		s := c.newSession("gemini", 50)
		var took []time.Duration
		for b.Loop() {
			pause()
			shell := exec.CommandContext(b.Context(), "bash", "-c", line)
			shell.Env = c.env
			shell.Stdin = strings.NewReader(s.input("BeforeTool", "tool_name", "run_shell_command"))
			began := time.Now()
			_, err := shell.CombinedOutput()
			took = append(took, time.Since(began))
			mustSucceed(b, err)
		}
		c.eventually("its events have arrived", func() bool { return c.shows("26 working") })
		reportTimes(b, "", took, 95)
	})

	b.Run("RuleAnswers", func(b *testing.B) {
		c.mustRun("rules", "add", "--everywhere", "make test *")
		var took []time.Duration
		for b.Loop() {
			pause()
			began := time.Now()
			reply := sessions[1].toolHook("PermissionRequest", "make test 2>&1")()
			took = append(took, time.Since(began))
			wantContains(b, reply.stdout, `"allow"`)
		}
		reportTimes(b, "", took, 95)
	})

	b.Run("Idle", c.measureIdle)
}

func (t *terminal) measureIdle(b *testing.B) {
	before, _ := usageOf(b, t.pid)
	for b.Loop() {
		<-time.After(30 * time.Second)
	}
	after, _ := usageOf(b, t.pid)
	b.ReportMetric(100*(after-before).Seconds()/b.Elapsed().Seconds(), "%core")
}
