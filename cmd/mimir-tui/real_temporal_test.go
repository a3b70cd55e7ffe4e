//go:build real

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// temporalServer is a Temporal server whose history outlasts a restart.
type temporalServer struct {
	testing.TB
	folder, address string
	process         *exec.Cmd
}

// startTemporal starts a Temporal server, which is killed at the end of the test.
func startTemporal(t testing.TB) *temporalServer {
	t.Helper()
	if _, err := exec.LookPath("temporal"); err != nil {
		skipLoudly(t, "temporal is not on the PATH")
	}
	temporal := &temporalServer{TB: t, folder: t.TempDir(), address: strings.TrimPrefix(modeltest.DeadURL(t), "http://")}
	t.Cleanup(temporal.kill)
	temporal.start()
	return temporal
}

func (temporal *temporalServer) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(temporal.Context(), "temporal", args...)
	command.Env = []string{"HOME=" + temporal.folder, "TEMPORAL_ADDRESS=" + temporal.address}
	return command
}

func (temporal *temporalServer) start() {
	_, port, _ := strings.Cut(temporal.address, ":")
	temporal.process = temporal.command("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
	// Temporal is fair only within a partition of a queue.
	for _, setting := range []string{
		"enableFairness=true", "numTaskqueueReadPartitions=1", "numTaskqueueWritePartitions=1",
	} {
		temporal.process.Args = append(temporal.process.Args, "--dynamic-config-value", "matching."+setting)
	}
	if _, measures := temporal.TB.(*testing.B); !measures { // a benchmark is of Mimir, and not of this server's disk
		temporal.process.Args = append(temporal.process.Args, "--db-filename", temporal.folder+"/history.db")
	}
	if err := temporal.process.Start(); err != nil {
		temporal.Fatal(err)
	}
	(&user{TB: temporal, timeout: time.Minute}).eventually("Temporal answers", func() bool {
		return temporal.command("task-queue", "describe", "-t", "mimir").Run() == nil
	})
}

func (temporal *temporalServer) kill() {
	_ = temporal.process.Process.Kill()
	_ = temporal.process.Wait()
}

// owner returns a user who sends model calls to this server, and has no model of their own.
func (temporal *temporalServer) owner() *user {
	u := newUserAt(temporal.TB, modeltest.DeadURL(temporal))
	u.env = append(u.env, temporalKey, "MIMIR_TEMPORAL="+temporal.address)
	u.timeout = 3 * time.Minute
	return u
}

// worker starts a Temporal worker, which is killed at the end of the test.
func (u *user) worker(name, modelURL string, flags ...string) *os.Process {
	process, wait := u.start("", append([]string{"worker", "--name", name, "--base-url", modelURL}, flags...)...)
	u.Cleanup(func() {
		_ = process.Kill()
		wait()
	})
	return process
}

// awaitNote waits until the note on a run's first step has want in it.
func (u *user) awaitNote(id, want string) {
	u.Helper()
	u.eventually("the node says "+want, func() bool { return strings.Contains(u.show(id).Steps[0].Note, want) })
}

func TestRealTemporalLosesNothingWhenAnyPartIsKilled(t *testing.T) {
	temporal := startTemporal(t)
	u := temporal.owner()
	var servers []*modeltest.Server
	var workers []*os.Process
	// Each call goes on only while the test lets it, so that every kill lands in mid fan-out.
	var allowed, begun atomic.Int64
	for i := range 3 {
		servers = append(servers, modeltest.Start(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
			turn := begun.Add(1)
			tick := time.Tick(5 * time.Millisecond)
			for turn > allowed.Load() && ctx.Err() == nil {
				<-tick
			}
			return echo(ctx, call)
		}))
		workers = append(workers, u.worker(fmt.Sprint("w", i), servers[i].URL))
	}
	allow := func(calls, held int64) {
		t.Helper()
		allowed.Store(calls)
		u.eventually(fmt.Sprint(calls, " calls are done"), func() bool { return begun.Load() >= calls+held })
	}
	id := u.mustRun(append(u.fanOutArgs(64), "--detach")...)
	allow(10, 3)
	u.kill(workers[0].Pid)
	allow(20, 2)
	u.kill(u.status().PID)
	allow(35, 2) // with no owner
	u.mustRun("restart")
	u.eventually("it collects what was done without it", func() bool { return u.show(id).Steps[0].Items.Done >= 33 })
	wantEqual(t, "calls begun, of which the restart repeats none", begun.Load(), 37)
	temporal.kill()
	temporal.start()
	allowed.Store(1000)
	places := u.awaitFanOut(id, 64)
	wantEqual(t, "items done by the workers", places["w0"]+places["w1"]+places["w2"], 64)
	wantAtMost(t, "calls begun", begun.Load(), 64+1+2)

	files, _ := filepath.Glob(temporal.folder + "/history.db*")
	var stored []byte
	for _, file := range files {
		content, _ := os.ReadFile(file)
		stored = append(stored, content...)
	}
	wantEqual(t, "that the history names the run", bytes.Contains(stored, []byte("mimir-"+id)), true)
	wantEqual(t, "that the history holds a prompt", bytes.Contains(stored, []byte("confidential")), false)
	wantEqual(t, "that the history names the model", bytes.Contains(stored, []byte(modeltest.Model)), false)
}

func TestRealTemporalExplainsEachWait(t *testing.T) {
	temporal := startTemporal(t)
	u := temporal.owner()
	var cancelled atomic.Bool
	server := modeltest.Start(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		switch {
		case call.Prompt == "hang":
			context.AfterFunc(ctx, func() { cancelled.Store(true) })
			return modeltest.Reply{Text: []string{"so far"}, Hold: ctx.Done(), Broken: true}
		case call.Prompt == "flood":
			return modeltest.Reply{Text: slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 25)}
		case call.Tools != nil:
			return modeltest.Play(modeltest.Use("todo", `{"operation":"list"}`), modeltest.Say("None."))(ctx, call)
		}
		return echo(ctx, call)
	})
	spec := u.write("one.json", oneNode(""))
	id := u.mustRun("run", spec, "--input", "hang", "--detach")
	u.awaitNote(id, "no worker is on the queue")

	stranger := u.worker("stranger", server.URL, "--temporal-key", strings.Repeat("x", 32))
	u.awaitNote(id, "another MIMIR_TEMPORAL_KEY than this Mimir (stranger)")
	u.worker("modelless", modeltest.DeadURL(t))
	u.worker("desk", server.URL)
	u.awaitNote(id, "so far")
	u.kill(stranger.Pid)
	wantEqual(t, "the step's worker", u.show(id).Steps[0].Where, "desk")
	u.mustRun("runs", "cancel", id)
	u.eventually("the cancel reaches the worker", cancelled.Load)

	agent := u.write("agent.json", strings.Replace(oneNode(""), `"llm"`, `"agent"`, 1))
	run := query[api.RunDetail](u, "run", agent, "--input", "Count.")
	mustEqual(t, "the agent's result", string(run.Result), `"None."`)
	wantEqual(t, "the agent's model", run.Steps[1].Model, modeltest.Model)

	for want, args := range map[string][]string{
		"over the 2 MiB":       {"run", spec, "--input", "flood"},
		"worker desk: Ollama":  {"run", spec, "--input", "x", "--model", "absent"},
		`no namespace "nope"`:  {"worker", "--temporal-namespace", "nope"},
		"no secure connection": {"worker", "--temporal-tls"},
	} {
		r := u.run(args...)
		wantExit(t, r, exitFailed)
		wantContains(t, r.stderr, want)
	}
}

func TestRealTemporalSharesFairlyAndPassesOverAFaultyWorker(t *testing.T) {
	u := startTemporal(t).owner()
	gate := make(chan struct{})
	good := modeltest.Start(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return echo(ctx, call)
	})
	id := u.mustRun(append(u.fanOutArgs(32), "--detach")...)
	u.awaitNote(id, "no worker is on the queue")
	u.worker("good", good.URL)
	u.eventually("a call is under way", func() bool { return len(good.Calls()) == 1 })
	small := u.mustRun("run", u.write("one.json", oneNode("")), "--input", "small", "--detach")
	u.awaitNote(small, "waiting for a free worker")
	close(gate)
	u.awaitFanOut(id, 32)
	turn := slices.IndexFunc(good.Calls(), func(c modeltest.Call) bool { return c.Prompt == "small" })
	wantAtLeast(t, "the small run's turn", turn, 0)
	wantAtMost(t, "the small run's turn", turn, 8)

	faulty := modeltest.Start(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Status: 401}
	})
	u.worker("faulty", faulty.URL)
	u.eventually("the faulty worker has had a call", func() bool {
		if len(faulty.Calls()) > 0 || t.Failed() {
			return true
		}
		u.awaitFanOut(u.mustRun(append(u.fanOutArgs(16), "--detach")...), 16)
		return len(faulty.Calls()) > 0
	})
}

func BenchmarkFourWorkers(b *testing.B) {
	temporal := startTemporal(b)
	queues := 0
	compareThroughput(b, func(servers int) *user {
		u := temporal.owner()
		queues++
		u.env = append(u.env, fmt.Sprint("MIMIR_TEMPORAL_QUEUE=q", queues))
		for i := range servers {
			u.worker(fmt.Sprint("w", i), modeltest.Start(b, slowEcho).URL)
		}
		u.eventually("a worker answers", func() bool { return u.status().Endpoint.Problem == nil })
		return u
	})
}

func BenchmarkCeilingOfWorkers(b *testing.B) {
	u := startTemporal(b).owner()
	u.worker("w", modeltest.Start(b, echo).URL, "--concurrency", "64")
	u.eventually("a worker answers", func() bool { return u.status().Endpoint.Problem == nil })
	reportCallsPerSecond(b, u, 500)
}
