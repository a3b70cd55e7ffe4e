package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// timed returns how long a function takes.
func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// peakMemory is the most that a process has had resident.
func peakMemory(b *testing.B, pid int) (megabytes float64) {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skip("there is no /proc")
	}
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kilobytes * 1024 / 1e6
}

// BenchmarkIndexOfGoSource has the real program index a copy of the toolchain's src, while an agent saves
// and searches ten times a second.
func BenchmarkIndexOfGoSource(b *testing.B) {
	goroot, _ := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	u := newUserAt(b, modeltest.DeadURL(b))
	u.timeout = 10 * time.Minute
	source := filepath.Join(u.home, "src")
	original := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	for n := range *scale {
		mustSucceed(b, os.CopyFS(filepath.Join(source, fmt.Sprint(n)), original))
	}
	a := u.agent()
	b.Run("First", func(b *testing.B) {
		var saves, searches []time.Duration
		for b.Loop() {
			b.StopTimer()
			u.run("folders", "remove", source)
			b.StartTimer()
			done := make(chan string, 1)
			go func(output chan<- string) { output <- u.mustRun("folders", "add", source) }(done)
			for tick := time.Tick(100 * time.Millisecond); done != nil; {
				select {
				case output := <-done:
					b.Log(output)
					done = nil
				case <-tick:
					saves = append(saves, timed(func() {
						a.callText("mem_save", `{"title":"Note %d","content":"The pool has %[1]d connections."}`, len(saves))
					}))
					searches = append(searches, timed(func() {
						a.callText("vector_search_nodes", `{"query":"how large is the connection pool?"}`)
					}))
				}
			}
		}
		b.ReportMetric(peakMemory(b, u.status().PID), "peak-MB")
		reportTimes(b, "save-", saves, 95)
		reportTimes(b, "search-", searches, 95)
	})
	b.Run("Rescan", func(b *testing.B) {
		for b.Loop() {
			u.mustRun("folders", "add", source)
		}
	})
	b.Run("EditUntilFound", func(b *testing.B) {
		file := "src/0/net/http/server.go"
		text := u.read(file)
		for edit := 0; b.Loop(); edit++ {
			word := fmt.Sprintf("heron%dx", edit)
			u.write(file, text+"// "+word)
			u.eventually("it is found", func() bool {
				return len(query[api.Found](u, "memory", "search", "--files", `"`+word+`"`).Hits) == 1
			})
		}
	})
}
