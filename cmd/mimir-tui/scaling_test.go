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

// fanOut returns the arguments that run a map over so many items, all at once.
func (u *user) fanOut(items int) []string {
	numbers := make([]int, items)
	for i := range numbers {
		numbers[i] = i
	}
	spec := `{"name":"fan","entry":"each","max_parallelism":1024,"nodes":[{"id":"each","type":"map","config":{"node":{"type":"llm","prompt":"confidential item {item}."}}}]}`
	return []string{"run", u.write("fan.json", spec), "--input", string(jsonval.Encode(numbers))}
}

// fannedOut waits for such a run, checks that each item has its own result and one only, and counts them by place.
func (u *user) fannedOut(id string, items int) map[string]int {
	u.Helper()
	var d api.RunDetail
	u.eventually("it ends", func() bool {
		d = query[api.RunDetail](u, "runs", "show", id, "--all")
		return d.Status.Ended()
	})
	results, _ := jsonval.Decode(d.Result)
	places := map[string]int{}
	for i := range items {
		if result, _ := jsonval.Member(results, fmt.Sprint(i)); result != fmt.Sprintf("re: confidential item %d.", i) {
			u.Fatalf("item %d has %v (%v)", i, result, d.Error)
		}
		places[d.Steps[i+1].Where]++
	}
	if d.CompletionTokens != 4*items || !strings.Contains(u.do("runs", "verify", id), "verified") {
		u.Errorf("%d tokens are counted for %d items", d.CompletionTokens, items)
	}
	return places
}

func TestKillingAnEndpointInMidStreamFailsNoRun(t *testing.T) {
	u := newUser(t, echo)
	doomed := modeltest.Start(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"half a"}, Hold: ctx.Done(), Broken: true}
	})
	u.write("config/mimir/config.toml", fmt.Sprintf("code-mode = false\n\n# At home.\n[endpoints.desk]\nurl = %q\nconcurrency = 3\n\n[endpoints.hosted]\nurl = %q\nkey_variable = \"HOSTED_KEY\"\n"+
		"prices = { %q = { input = 1000, output = 2000.0 } }\n", doomed.URL, u.model.URL+"/openai", modeltest.Model))
	u.env = append(u.env, "HOSTED_KEY=sesame")
	c := u.console(120, 30)
	c.press("H", "● desk", "● hosted")
	id := u.do(append(u.fanOut(64), "--detach")...)
	c.see("3/3", "61 calls")
	doomed.Kill()
	if places := u.fannedOut(id, 64); places["hosted"] != 64 || u.model.Calls()[0].Authorization != "Bearer sesame" || doomed.Calls()[0].Authorization != "" {
		t.Error(places)
	}
	c.see("✗ desk", "3 failed", "$0.704")
	c.press("1", "$0.704")
	c.press("m", "the default now")
	c.press("\r", "the choice is saved")
	if saved := u.read("config/mimir/config.toml"); !containsInOrder(saved, "model = ", "# At home.") || !containsInOrder(u.try("doctor").stdout, "desk: ") {
		t.Error(saved)
	}
	for budget, flags := range map[string][]string{"max_cost of 0.05": {"--max-cost", "0.05"}, "max_tokens of 20": {"--max-tokens", "20"}} {
		before := len(u.model.Calls())
		if r := u.try(append(u.fanOut(500), flags...)...); !strings.Contains(r.stderr, budget) || len(u.model.Calls())-before > 250 {
			t.Errorf("%d calls: %+v", len(u.model.Calls())-before, r)
		}
	}
}

func TestFaultySettingsForScalingAreNamed(t *testing.T) {
	u := newUser(t, echo)
	for text, want := range map[string]string{
		"[[endpoints]]\nname = 'a'": "such as [endpoints.desk]", "[endpoints.a]\nconcurrency = 2": "needs a url", "[endpoints.a]\nurl = 'desk:11434'": "http or https",
		"[endpoints.a]\nurl = 'http://a'\nmodel = 'x'": `did you mean "models"`, "[endpoints.a]\nurl = 'http://a'\nkey-variable = 'sk-abc'": "not the key itself",
		"[endpoints.a]\nurl = 'http://a'\nprices = {input = 1, output = 2}": "a million tokens", "temporal = 'http://hub:7233'": "with no scheme", "temporal = '127.0.0.1'": "MIMIR_TEMPORAL_KEY",
	} {
		u.write("config/mimir/config.toml", text)
		if r := u.try("serve"); r.code == 0 || !strings.Contains(r.stderr, want) || strings.Contains(r.stderr, "sk-abc") {
			t.Errorf("%s: %+v", text, r)
		}
	}
	u.write("config/mimir/config.toml", "")
}

func TestATemporalThatIsDownAndAPromptThatIsTooLargeShowOnTheNode(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, temporalKey, "MIMIR_TEMPORAL="+strings.TrimPrefix(modeltest.DeadURL(t), "http://"))
	spec := u.write("one.json", oneNode(""))
	if r := u.try("run", spec, "--input-file", u.write("long.txt", strings.Repeat("word ", 500_000))); !strings.Contains(r.stderr, "Temporal carries 2") {
		t.Errorf("%+v", r)
	}
	id := u.do("run", spec, "--input", "x", "--detach")
	u.eventually("the node says why it waits", func() bool { return strings.Contains(u.show(id).Steps[0].Note, "does not answer") })
	if u.do("runs", "cancel", id); len(u.model.Calls()) > 0 {
		t.Error("a call was made here")
	}
}

func TestOnlyOnePackageImportsTemporal(t *testing.T) {
	var importers []string
	_ = filepath.WalkDir("../..", func(path string, entry fs.DirEntry, _ error) error {
		if name := entry.Name(); !entry.IsDir() {
			return nil
		} else if name == "node_modules" || name == ".git" {
			return fs.SkipDir
		}
		if p, _ := build.ImportDir(path, 0); slices.ContainsFunc(p.Imports, func(name string) bool { return strings.HasPrefix(name, "go.temporal.io/") }) {
			importers = append(importers, path)
		}
		return nil
	})
	if fmt.Sprint(importers) != "[../../engine/internal/model/remote]" {
		t.Error(importers)
	}
}

func halfSecond(ctx context.Context, call modeltest.Call) modeltest.Reply {
	time.Sleep(500 * time.Millisecond)
	return echo(ctx, call)
}

// compareThroughput runs a fan-out of 64 on one server and on four.
func compareThroughput(b *testing.B, prepare func(servers int) *user) {
	took := map[int]float64{}
	for b.Loop() {
		for _, servers := range []int{1, 4} {
			u := prepare(servers)
			u.patience = 2 * time.Minute
			took[servers] += float64(query[api.RunDetail](u, u.fanOut(64)...).ClockMS)
		}
	}
	b.ReportMetric(took[1]/float64(b.N), "ms/one")
	b.ReportMetric(took[4]/float64(b.N), "ms/four")
	b.ReportMetric(took[1]/took[4], "times")
}

func BenchmarkFourEndpoints(b *testing.B) {
	compareThroughput(b, func(servers int) *user {
		u, config := userOf(b, modeltest.DeadURL(b)), ""
		for i := range servers {
			config += fmt.Sprintf("[endpoints.e%d]\nurl = %q\nconcurrency = 1\n", i, modeltest.Start(b, halfSecond).URL)
		}
		u.write("config/mimir/config.toml", config)
		return u
	})
}

// BenchmarkCeilingOfEndpoints gives an owner a model that answers at once.
func BenchmarkCeilingOfEndpoints(b *testing.B) {
	u := userOf(b, modeltest.Start(b, echo).URL)
	u.do("restart", "--concurrency", "64")
	reportCallsPerSecond(b, u, 5000)
}

func reportCallsPerSecond(b *testing.B, u *user, items int) {
	var took int64
	for u.patience = 5 * time.Minute; b.Loop(); {
		took += query[api.RunDetail](u, append(u.fanOut(items), "-q")...).ClockMS
	}
	b.ReportMetric(float64(1000*items*b.N)/float64(took), "calls/s")
}
