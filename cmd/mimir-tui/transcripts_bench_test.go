package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/transcripttest"
)

// writeHistory writes 1,000 sessions in ten projects, as often as -scale says, and returns their megabytes. Each has
// six turns of four commands, of which one in ten fails. Over three quarters of the bytes are the commands' output.
func (u *user) writeHistory(p modeltest.Prose) (megabytes float64) {
	for i := range 1000 * *scale {
		folder := filepath.Join(u.home, fmt.Sprint("project-", i%10))
		mustSucceed(u, os.MkdirAll(folder, 0o700))
		startedAt := time.Now().Add(-time.Duration(i+1) * time.Hour)
		s := transcripttest.New(u, u.home, fmt.Sprintf("session-%06d", i), folder, startedAt)
		for range 6 {
			s.Asks(p.Text(5, 60))
			for range 4 {
				command := api.ToolInput{"command": "grep " + p.Text(1, 5) + ".go"}
				var output strings.Builder
				for range p.IntN(208) {
					output.WriteString(p.Text(3, 15) + "\n")
				}
				s.Calls("Bash", command, output.String(), p.IntN(10) == 0)
			}
			s.Replies(p.Text(20, 200))
		}
		info, err := os.Stat(s.Save().Path)
		mustSucceed(u, err)
		megabytes += float64(info.Size()) / 1e6
	}
	syscall.Sync() // or the import's own commits would wait for these files
	return megabytes
}

// BenchmarkTranscripts times the real program. Run Import with -benchtime 1x; the others need it to have run.
func BenchmarkTranscripts(b *testing.B) {
	p := modeltest.NewProse()
	u := newUserAt(b, "http://127.0.0.1:1")
	u.timeout = 10 * time.Minute
	program := buildProgram(b)
	megabytes := u.writeHistory(p)
	c := u.console(160, 48)
	c.press("4", "No agent has had a session")

	b.Run("Import", func(b *testing.B) {
		began := time.Now()
		_, wait := u.start("", "sessions", "import", "--yes")
		imported := make(chan result)
		go func() { imported <- wait() }()
		hooks, keys := c.useUntil(imported)
		b.ReportMetric(time.Since(began).Seconds(), "s")
		b.ReportMetric(megabytes, "read-MB")
		b.ReportMetric(peakMemory(b, c.pid), "peak-MB")
		reportTimes(b, "hook-", hooks, 95)
		reportTimes(b, "key-", keys, 95)
	})

	a := u.agent()
	for name, search := range map[string]func(question string){
		"Tool": func(question string) {
			a.callText(api.HistoryTool, `{"query":%q,"all_projects":true,"limit":10}`, question)
		},
		"Command": func(question string) {
			command := exec.CommandContext(b.Context(), program, "sessions", "search", question)
			command.Env = u.env
			hits, _ := command.Output()
			wantContains(b, string(hits), "session-")
		},
	} {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for range 300 {
				question := "what about the " + p.Text(2, 8) + "?"
				began := time.Now()
				search(question)
				took = append(took, time.Since(began))
			}
			reportTimes(b, "", took, 95)
		})
	}
	b.Run("Idle", c.measureIdle)
}

// useUntil times the hook of a prompt, and a key of the console, four times a second until a command has ended.
func (t *terminal) useUntil(ended <-chan result) (hooks, keys []time.Duration) {
	s := t.newSession("claude-code", 1)
	for turn := 0; ; turn++ {
		select {
		case outcome := <-ended:
			wantContains(t, outcome.stdout, "Imported")
			return hooks, keys
		case <-time.After(250 * time.Millisecond):
		}
		began := time.Now()
		s.prompt(fmt.Sprint("Go on ", turn))
		hooks = append(hooks, time.Since(began))
		pane := []string{"2 Approvals", "4 Sessions"}[turn%2]
		keys = append(keys, t.drawnAfter(func() { t.press(pane[:1]) }, "["+pane))
	}
}
