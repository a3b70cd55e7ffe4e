package main

import (
	"context"
	"fmt"
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

const temporalKey = "MIMIR_TEMPORAL_KEY=a key of thirty-two characters or more"

// fanOutArgs returns the arguments that run a map over a number of items, all at once.
func (u *user) fanOutArgs(items int) []string {
	numbers := make([]int, items)
	for i := range numbers {
		numbers[i] = i
	}
	spec := `{"name":"fan","entry":"each","max_parallelism":1024,"nodes":[{"id":"each","type":"map",` +
		`"config":{"node":{"type":"llm","prompt":"confidential item {item}."}}}]}`
	return []string{"run", u.write("fan.json", spec), "--input", string(jsonval.Encode(numbers))}
}

// awaitFanOut waits for a run of fanOutArgs, checks that each item has exactly its own result, and counts
// the items by where they ran.
func (u *user) awaitFanOut(id string, items int) map[string]int {
	u.Helper()
	var d api.RunDetail
	u.eventually("the run ends", func() bool {
		d = query[api.RunDetail](u, "runs", "show", id, "--all")
		return d.Status.Ended()
	})
	results, _ := jsonval.Decode(d.Result)
	places := map[string]int{}
	for i := range items {
		if result, _ := jsonval.Member(results, fmt.Sprint(i)); result != fmt.Sprintf("re: confidential item %d.", i) {
			u.Fatalf("item %d: got %v (%v), want the reply to its own prompt", i, result, d.Error)
		}
		places[d.Steps[i+1].Where]++
	}
	wantEqual(u, "completion tokens", d.CompletionTokens, 4*items)
	wantContains(u, u.mustRun("runs", "verify", id), "verified")
	return places
}

func TestKillingAnEndpointInMidStreamFailsNoRun(t *testing.T) {
	u := newUser(t, echo)
	doomed := modeltest.Start(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"half a"}, Hold: ctx.Done(), Broken: true}
	})
	const config = `code-mode = false

# At home.
[endpoints.desk]
url = %q
concurrency = 3

[endpoints.hosted]
url = %q
key_variable = "HOSTED_KEY"
prices = { %q = { input = 1000, output = 2000.0 } }
`
	u.write("config/mimir/config.toml", fmt.Sprintf(config, doomed.URL, u.model.URL+"/openai", modeltest.Model))
	u.env = append(u.env, "HOSTED_KEY=sesame")
	c := u.console(120, 30)
	c.press("H", "● desk", "● hosted")
	id := u.mustRun(append(u.fanOutArgs(64), "--detach")...)
	c.waitFor("3/3", "61 calls")
	doomed.Kill()
	mustEqual(t, "items done by hosted", u.awaitFanOut(id, 64)["hosted"], 64)
	wantEqual(t, "the key sent to hosted", u.model.Calls()[0].Authorization, "Bearer sesame")
	wantEqual(t, "the key sent to desk", doomed.Calls()[0].Authorization, "")
	c.waitFor("✗ desk", "3 failed", "$0.704")
	c.press("1", "$0.704")
	c.press("m", "the default now")
	c.press("\r", "the choice is saved")
	saved := u.read("config/mimir/config.toml")
	wantInOrder(t, saved, "model = ", "# At home.")
	wantInOrder(t, u.run("doctor").stdout, "desk: ")
	for budget, flags := range map[string][]string{
		"max_cost of 0.05": {"--max-cost", "0.05"},
		"max_tokens of 20": {"--max-tokens", "20"},
	} {
		before := len(u.model.Calls())
		wantContains(t, u.run(append(u.fanOutArgs(500), flags...)...).stderr, budget)
		wantAtMost(t, "model calls under "+budget, len(u.model.Calls())-before, 250)
	}
}

func TestFaultySettingsForScalingAreNamed(t *testing.T) {
	u := newUser(t, echo)
	for text, want := range map[string]string{
		"[[endpoints]]\nname = 'a'":                                         "such as [endpoints.desk]",
		"[endpoints.a]\nconcurrency = 2":                                    "needs a url",
		"[endpoints.a]\nurl = 'desk:11434'":                                 "http or https",
		"[endpoints.a]\nurl = 'http://a'\nmodel = 'x'":                      `did you mean "models"`,
		"[endpoints.a]\nurl = 'http://a'\nkey-variable = 'sk-abc'":          "not the key itself",
		"[endpoints.a]\nurl = 'http://a'\nprices = {input = 1, output = 2}": "per million tokens",
		"temporal = 'http://hub:7233'":                                      "with no scheme",
		"temporal = '127.0.0.1'":                                            "MIMIR_TEMPORAL_KEY",
	} {
		u.write("config/mimir/config.toml", text)
		r := u.run("serve")
		wantNonzeroExit(t, r)
		wantContains(t, r.stderr, want)
		wantAbsent(t, r.stderr, "sk-abc")
	}
	u.write("config/mimir/config.toml", "")
}

func TestATemporalThatIsDownAndAPromptThatIsTooLargeShowOnTheNode(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, temporalKey, "MIMIR_TEMPORAL="+strings.TrimPrefix(modeltest.DeadURL(t), "http://"))
	spec := u.write("one.json", oneNode(""))
	r := u.run("run", spec, "--input-file", u.write("long.txt", strings.Repeat("word ", 500_000)))
	wantContains(t, r.stderr, "Temporal carries 2")
	id := u.mustRun("run", spec, "--input", "x", "--detach")
	u.eventually("the node says why it waits", func() bool {
		return strings.Contains(u.show(id).Steps[0].Note, "does not answer")
	})
	u.mustRun("runs", "cancel", id)
	wantEqual(t, "model calls", len(u.model.Calls()), 0)
}

func TestOnlyOnePackageImportsTemporal(t *testing.T) {
	isTemporal := func(name string) bool { return strings.HasPrefix(name, "go.temporal.io/") }
	var importers []string
	_ = filepath.WalkDir("../..", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			return nil
		}
		if entry.Name() == "node_modules" || entry.Name() == ".git" {
			return fs.SkipDir
		}
		if p, _ := build.ImportDir(path, 0); slices.ContainsFunc(p.Imports, isTemporal) {
			importers = append(importers, path)
		}
		return nil
	})
	wantEqual(t, "the importers", fmt.Sprint(importers), "[../../engine/internal/model/remote]")
}

// slowEcho is a model that echoes after half a second.
func slowEcho(ctx context.Context, call modeltest.Call) modeltest.Reply {
	time.Sleep(500 * time.Millisecond)
	return echo(ctx, call)
}

// compareThroughput runs a fan-out of 64 on one server and on four.
func compareThroughput(b *testing.B, prepare func(servers int) *user) {
	took := map[int]float64{}
	for b.Loop() {
		for _, servers := range []int{1, 4} {
			u := prepare(servers)
			u.timeout = 2 * time.Minute
			took[servers] += float64(query[api.RunDetail](u, u.fanOutArgs(64)...).ClockMS)
		}
	}
	b.ReportMetric(took[1]/float64(b.N), "ms/one")
	b.ReportMetric(took[4]/float64(b.N), "ms/four")
	b.ReportMetric(took[1]/took[4], "times")
}

func BenchmarkFourEndpoints(b *testing.B) {
	compareThroughput(b, func(servers int) *user {
		u := newUserAt(b, modeltest.DeadURL(b))
		var config strings.Builder
		for i := range servers {
			fmt.Fprintf(&config, "[endpoints.e%d]\nurl = %q\nconcurrency = 1\n", i, modeltest.Start(b, slowEcho).URL)
		}
		u.write("config/mimir/config.toml", config.String())
		return u
	})
}

// BenchmarkCeilingOfEndpoints gives an owner a model that answers at once.
func BenchmarkCeilingOfEndpoints(b *testing.B) {
	u := newUserAt(b, modeltest.Start(b, echo).URL)
	u.mustRun("restart", "--concurrency", "64")
	reportCallsPerSecond(b, u, 5000)
}

// reportCallsPerSecond reports the rate of model calls in a map over a number of items.
func reportCallsPerSecond(b *testing.B, u *user, items int) {
	var took int64
	u.timeout = 5 * time.Minute
	for b.Loop() {
		took += query[api.RunDetail](u, append(u.fanOutArgs(items), "-q")...).ClockMS
	}
	b.ReportMetric(float64(1000*items*b.N)/float64(took), "calls/s")
}
