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

// hub is a Temporal server whose history outlasts a restart.
type hub struct {
	testing.TB
	folder, address string
	process         *exec.Cmd
}

func startHub(t testing.TB) *hub {
	t.Helper()
	if _, err := exec.LookPath("temporal"); err != nil {
		skipLoudly(t, "temporal is not on the PATH")
	}
	h := &hub{TB: t, folder: t.TempDir(), address: strings.TrimPrefix(modeltest.DeadURL(t), "http://")}
	t.Cleanup(h.kill)
	h.start()
	return h
}

func (h *hub) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(h.Context(), "temporal", args...)
	command.Env = []string{"HOME=" + h.folder, "TEMPORAL_ADDRESS=" + h.address}
	return command
}

func (h *hub) start() {
	_, port, _ := strings.Cut(h.address, ":")
	h.process = h.command("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
	// Temporal is fair only within a partition of a queue.
	for _, setting := range []string{"enableFairness=true", "numTaskqueueReadPartitions=1", "numTaskqueueWritePartitions=1"} {
		h.process.Args = append(h.process.Args, "--dynamic-config-value", "matching."+setting)
	}
	if _, measures := h.TB.(*testing.B); !measures { // a benchmark is of Mimir, and not of this server's disk
		h.process.Args = append(h.process.Args, "--db-filename", h.folder+"/history.db")
	}
	if err := h.process.Start(); err != nil {
		h.Fatal(err)
	}
	(&user{TB: h, patience: time.Minute}).eventually("Temporal answers", func() bool { return h.command("task-queue", "describe", "-t", "mimir").Run() == nil })
}

func (h *hub) kill() {
	_ = h.process.Process.Kill()
	_ = h.process.Wait()
}

// owner is a user whose own machine has no model.
func (h *hub) owner() *user {
	u := userOf(h.TB, modeltest.DeadURL(h))
	u.env, u.patience = append(u.env, temporalKey, "MIMIR_TEMPORAL="+h.address), 3*time.Minute
	return u
}

func (u *user) worker(name, modelURL string, flags ...string) *os.Process {
	process, wait := u.begin("", append([]string{"worker", "--name", name, "--base-url", modelURL}, flags...)...)
	u.Cleanup(func() { _ = process.Kill(); wait() })
	return process
}

func (u *user) awaitNote(id, want string) {
	u.Helper()
	u.eventually("the node says "+want, func() bool { return strings.Contains(u.show(id).Steps[0].Note, want) })
}

func TestRealTemporalLosesNothingWhenAnyPartIsKilled(t *testing.T) {
	h := startHub(t)
	u := h.owner()
	var servers []*modeltest.Server
	var workers []*os.Process
	// Each call goes on only while the test lets it, so that every kill lands in mid fan-out.
	var allowed, begun atomic.Int64
	for i := range 3 {
		servers = append(servers, modeltest.Start(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
			for turn, tick := begun.Add(1), time.Tick(5*time.Millisecond); turn > allowed.Load() && ctx.Err() == nil; {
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
	id := u.do(append(u.fanOut(64), "--detach")...)
	allow(10, 3)
	u.kill(workers[0].Pid)
	allow(20, 2)
	u.kill(u.status().PID)
	allow(35, 2) // with no owner
	u.do("restart")
	u.eventually("it collects what was done without it", func() bool { return u.show(id).Steps[0].Items.Done >= 33 })
	if begun.Load() != 37 {
		t.Errorf("%d calls have begun, so the restart repeated some", begun.Load())
	}
	h.kill()
	h.start()
	allowed.Store(1000)
	if places := u.fannedOut(id, 64); places["w0"]+places["w1"]+places["w2"] != 64 || begun.Load() > 64+1+2 {
		t.Errorf("%v, after %d calls", places, begun.Load())
	}

	files, _ := filepath.Glob(h.folder + "/history.db*")
	var stored []byte
	for _, file := range files {
		bytes, _ := os.ReadFile(file)
		stored = append(stored, bytes...)
	}
	if !bytes.Contains(stored, []byte("mimir-"+id)) || bytes.Contains(stored, []byte("confidential")) || bytes.Contains(stored, []byte(modeltest.Model)) {
		t.Errorf("%d bytes of history should name the run, and hold no prompt", len(stored))
	}
}

func TestRealTemporalExplainsEachWait(t *testing.T) {
	h := startHub(t)
	u := h.owner()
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
	id := u.do("run", spec, "--input", "hang", "--detach")
	u.awaitNote(id, "no worker is on the queue")

	stranger := u.worker("stranger", server.URL, "--temporal-key", strings.Repeat("x", 32))
	u.awaitNote(id, "another MIMIR_TEMPORAL_KEY than this Mimir (stranger)")
	u.worker("modelless", modeltest.DeadURL(t))
	u.worker("desk", server.URL)
	u.awaitNote(id, "so far")
	if u.kill(stranger.Pid); u.show(id).Steps[0].Where != "desk" {
		t.Errorf("%+v", u.show(id).Steps)
	}
	u.do("runs", "cancel", id)
	u.eventually("the cancel reaches the worker", cancelled.Load)

	agent := u.write("agent.json", strings.Replace(oneNode(""), `"llm"`, `"agent"`, 1))
	if d := query[api.RunDetail](u, "run", agent, "--input", "Count."); string(d.Result) != `"None."` || d.Steps[1].Model != modeltest.Model {
		t.Errorf("%+v", d)
	}
	for want, args := range map[string][]string{
		"over the 2 MiB": {"run", spec, "--input", "flood"}, "worker desk: Ollama": {"run", spec, "--input", "x", "--model", "absent"},
		`no namespace "nope"`: {"worker", "--temporal-namespace", "nope"}, "no secure connection": {"worker", "--temporal-tls"},
	} {
		if r := u.try(args...); r.code != exitFailed || !strings.Contains(r.stderr, want) {
			t.Errorf("want %s, got %.1000v", want, r)
		}
	}
}

func TestRealTemporalSharesFairlyAndPassesOverAFaultyWorker(t *testing.T) {
	u, gate := startHub(t).owner(), make(chan struct{})
	good := modeltest.Start(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return echo(ctx, call)
	})
	id := u.do(append(u.fanOut(32), "--detach")...)
	u.awaitNote(id, "no worker is on the queue")
	u.worker("good", good.URL)
	u.eventually("a call is under way", func() bool { return len(good.Calls()) == 1 })
	small := u.do("run", u.write("one.json", oneNode("")), "--input", "small", "--detach")
	u.awaitNote(small, "waiting for a free worker")
	close(gate)
	u.fannedOut(id, 32)
	if turn := slices.IndexFunc(good.Calls(), func(c modeltest.Call) bool { return c.Prompt == "small" }); turn < 0 || turn > 8 {
		t.Errorf("the small run had turn %d", turn)
	}
	faulty := modeltest.Start(t, func(context.Context, modeltest.Call) modeltest.Reply { return modeltest.Reply{Status: 401} })
	u.worker("faulty", faulty.URL)
	for len(faulty.Calls()) == 0 && !t.Failed() {
		u.fannedOut(u.do(append(u.fanOut(16), "--detach")...), 16)
	}
}

func BenchmarkFourWorkers(b *testing.B) {
	h, queues := startHub(b), 0
	compareThroughput(b, func(servers int) *user {
		u := h.owner()
		queues++
		u.env = append(u.env, fmt.Sprint("MIMIR_TEMPORAL_QUEUE=q", queues))
		for i := range servers {
			u.worker(fmt.Sprint("w", i), modeltest.Start(b, halfSecond).URL)
		}
		u.eventually("a worker answers", func() bool { return u.status().Endpoint.Problem == nil })
		return u
	})
}

func BenchmarkCeilingOfWorkers(b *testing.B) {
	u := startHub(b).owner()
	u.worker("w", modeltest.Start(b, echo).URL, "--concurrency", "64")
	u.eventually("a worker answers", func() bool { return u.status().Endpoint.Problem == nil })
	reportCallsPerSecond(b, u, 500)
}
