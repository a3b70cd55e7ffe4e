package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

var (
	kills = flag.Int("kills", 6, "how often the crash test kills the owner")
	seed  = flag.Uint64("seed", 1, "the seed of the moments at which the crash test kills the owner")
)

const errand = `{"name":"errand","entry":"first","nodes":[
	{"id":"first","type":"llm","prompt":"first {input}","config":{"output_key":"a"}},
	{"id":"gate","type":"human_approval"},
	{"id":"note","type":"call","config":{"operation":"memory_node",
		"arguments":{"operation":"add","type":"errand","properties":{"title":"{input}"}},"output_key":"n"}},
	{"id":"last","type":"llm","prompt":"last {input}"}],
	"edges":[{"from":"first","to":"gate"},{"from":"gate","to":"note"},{"from":"note","to":"last"}]}`

// ledger is what the owner has acknowledged. Each list has one writer.
type ledger struct{ notes, runs, decisions, secrets, words []string }

// tryCall returns a tool's reply, unless the call failed in any way.
func (a agent) tryCall(tool, arguments string, values ...any) (reply, bool) {
	result, err := a.CallTool(a.t.Context(), toolCall(tool, arguments, values...))
	if err != nil || result.IsError {
		return reply{}, false
	}
	value, _ := jsonval.Decode(jsonval.Encode(result.StructuredContent))
	return reply{value}, true
}

// approveAll approves what is pending, and fails the test if a run asks again after its approval was acknowledged.
func (l *ledger) approveAll(u *user) {
	var listed api.Approvals
	_ = json.Unmarshal([]byte(u.run("approvals", "list", "--json").stdout), &listed)
	for _, a := range listed.Pending {
		if slices.Contains(l.decisions, a.RunID) {
			u.Errorf("got a second approval for %s, want none after the first was acknowledged", a.RunID)
		} else if u.run("approvals", "approve", a.ID).code == 0 {
			l.decisions = append(l.decisions, a.RunID)
		}
	}
}

// loads returns the kinds of work that go on during the kills. Each is called again and again, with a rising number.
func (l *ledger) loads(u *user, a agent) []func(int) {
	return []func(int){
		func(n int) {
			if _, ok := a.tryCall("memory_node", `{"operation":"add","properties":{"id":"note-%d","title":"A note"}}`, n); ok {
				l.notes = append(l.notes, fmt.Sprint("note-", n))
			}
		},
		func(n int) {
			if n%8 != 0 { // or the approvals could not keep up
				return
			}
			if r, ok := a.tryCall("graph_run_start", `{"graph_id":"errand","input":"errand %d."}`, n); ok {
				l.runs = append(l.runs, r.at("run_id"))
			}
		},
		func(int) { l.approveAll(u) },
		func(n int) {
			secret := fmt.Sprintf("swordfish-%d-tuna", n/8)
			if n%8 != 0 {
				return
			}
			_, saved := a.tryCall("mem_save", `{"title":"Key","content":%q,"project":"p"}`, secret)
			if saved && u.run("memory", "redact", secret, "--yes").code == 0 {
				l.secrets = append(l.secrets, secret)
			}
		},
		func(n int) {
			l.words[n%len(l.words)] = fmt.Sprint("quokka", n)
			u.write(fmt.Sprintf("shop/%d.txt", n%len(l.words)), fmt.Sprint("quokka", n))
		},
	}
}

func TestNothingAcknowledgedIsLostWhenTheOwnerIsKilledAtRandom(t *testing.T) {
	var past sync.Map
	u := newUser(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if step, input, _ := strings.Cut(call.Prompt, " "); step == "last" {
			past.Store(input, true)
		} else if _, again := past.Load(input); again {
			t.Errorf("the first step of %s ran again after its last", input)
		}
		return echo(ctx, call)
	})
	u.write("shop/0.txt", "")
	a := u.agent()
	l := &ledger{words: make([]string, 5)}
	u.mustRun("graphs", "create", u.write("errand.json", errand))
	u.mustRun("folders", "add", u.home+"/shop")
	var (
		working sync.WaitGroup
		done    atomic.Bool
	)
	defer working.Wait() // if a wait below gives up
	defer done.Store(true)
	for _, load := range l.loads(u, a) {
		working.Go(func() {
			tick := time.Tick(25 * time.Millisecond)
			for n := 0; !done.Load() || n < 10; n++ {
				load(n)
				<-tick
			}
		})
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	lastPID := 0
	for range *kills {
		if t.Failed() {
			break
		}
		var status api.Status
		u.eventually("a new owner is running", func() bool {
			status = api.Status{}
			_ = json.Unmarshal([]byte(u.run("status", "--json").stdout), &status)
			return status.PID != 0 && status.PID != lastPID
		})
		<-time.After(time.Duration(random.IntN(600)) * time.Millisecond) // it picks the moment, and waits for nothing
		_ = syscall.Kill(status.PID, syscall.SIGKILL)
		lastPID = status.PID
	}
	done.Store(true)
	working.Wait()
	u.timeout *= 4
	l.audit(u, u.agent())
	t.Logf("%d kills; acknowledged: %d notes, %d runs, %d decisions, %d redactions",
		*kills, len(l.notes), len(l.runs), len(l.decisions), len(l.secrets))
}

// audit lets every run end, and checks that the store has all that was acknowledged.
func (l *ledger) audit(u *user, a agent) {
	u.eventually("every run has ended", func() bool {
		l.approveAll(u)
		unfinished := query[api.Runs](u, "runs", "list", "--limit", "0").Runs
		for _, r := range unfinished {
			if r.Hold != "" {
				u.mustRun("runs", "resume", r.ID)
			}
		}
		return len(unfinished) == 0
	})
	for _, id := range l.notes {
		a.call("memory_node", `{"operation":"get","id":%q}`, id)
	}
	for _, id := range l.runs {
		run := a.call("graph_run_get", `{"run_id":%q}`, id)
		input := strings.TrimPrefix(run.at("data.state.a"), "re: first ")
		notes := a.call("memory_node", `{"operation":"query","type":"errand","filters":{"title":%q}}`, input).at("count")
		verdict := a.call("graph_run_receipt", `{"run_id":%q}`, id)
		wantAt(u, run, "data.status", "completed")
		wantEqual(u, "notes saved by "+id, notes, "1")
		wantAt(u, verdict, "data.verification.standing", "verified")
		wantAt(u, verdict, "data.verification.approvals", "1")
	}
	for _, word := range l.words {
		u.eventually(word+" is indexed", func() bool {
			return a.call("vector_search_nodes", `{"query":%q,"types":["file"]}`, word).at("results.0") != "null"
		})
	}
	wantContains(u, u.run("doctor").stdout, "✓  Store")
	wantAtLeast(u, "acknowledged notes", len(l.notes), 1)
	wantAtLeast(u, "acknowledged runs", len(l.runs), 1)

	files, _ := filepath.Glob(u.home + "/data/mimir/mimir.*")
	for _, file := range files {
		stored, _ := os.ReadFile(file)
		for _, secret := range l.secrets {
			if strings.Contains(string(stored), secret) {
				u.Errorf("got %s in %s, want it to stay redacted", secret, file)
			}
		}
	}
}
