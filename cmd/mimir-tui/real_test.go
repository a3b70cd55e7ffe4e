//go:build real

package main

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const (
	realModel    = "smollm2:135m"
	realToolUser = "smollm2:tools" // the same weights, with a template that has tools
	realEmbedder = "minilm"

	smolLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
	// Threads that wait for each other are slower than one wherever the cores are busy.
	smolLMParameters = "PARAMETER stop <|im_end|>\nPARAMETER num_thread 1\n"
)

//go:embed testdata/templates/tools.tmpl
var toolsTemplate string

// recipes say what each model is made of: a repository at Hugging Face, its files, and the rest of a Modelfile.
var recipes = map[string]struct{ repository, files, modelfile string }{
	realModel: {smolLM, "generation_config.json", `TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
` + smolLMParameters},
	// The usual penalty on repeats would keep the model from copying the examples in its template.
	realToolUser: {smolLM, "generation_config.json", `TEMPLATE """` + toolsTemplate + `"""
PARAMETER repeat_penalty 1
` + smolLMParameters},
	realEmbedder: {"sentence-transformers/all-MiniLM-L6-v2", "sentence_bert_config.json", ""},
}

// skipLoudly skips a test, and says so even without -v.
func skipLoudly(t testing.TB, why string) {
	t.Helper()
	fmt.Fprintf(os.Stderr, "\n*** SKIPPED %s: %s ***\n\n", t.Name(), why)
	t.SkipNow()
}

// download fetches a file of a model into a folder, unless it is there already.
func download(t *testing.T, repository, folder, name string) error {
	t.Helper()
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet,
		"https://huggingface.co/"+repository+"/resolve/main/"+name, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", name, response.Status)
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	return renameio.WriteFile(path, body, 0o600)
}

// flattenPooling moves the pooling's setting into config.json, since `ollama create` flattens subfolders.
func flattenPooling(folder string) {
	const setting = `{"pooling_mode_mean_tokens":true,`
	config, _ := os.ReadFile(filepath.Join(folder, "config.json"))
	withSetting := setting + strings.TrimPrefix(strings.TrimPrefix(string(config), setting), "{")
	_ = os.WriteFile(filepath.Join(folder, "config.json"), []byte(withSetting), 0o600)
	_ = os.WriteFile(filepath.Join(folder, "modules.json"),
		[]byte(`[{"type":"sentence_transformers.models.Pooling","path":"."}]`), 0o600)
}

// cacheFolder is kept from one run of the tests to the next.
func cacheFolder(name string) string {
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "mimir-test", strings.ReplaceAll(name, ":", "-"))
}

// startOllama runs a server of its own with one small model, and returns its address.
func startOllama(t *testing.T, model string) string {
	t.Helper()
	if _, err := exec.LookPath("ollama"); err != nil {
		skipLoudly(t, "ollama is not on the PATH")
	}
	recipe := recipes[model]
	cache := cacheFolder(model)
	weights := cacheFolder(filepath.Base(recipe.repository))
	const commonFiles = "config.json special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors"
	for name := range strings.FieldsSeq(recipe.files + " " + commonFiles) {
		if err := download(t, recipe.repository, weights, name); err != nil {
			skipLoudly(t, "the model cannot be downloaded: "+err.Error())
		}
	}
	if model == realEmbedder {
		flattenPooling(weights)
	}
	_ = os.MkdirAll(cache, 0o700)
	_ = os.WriteFile(filepath.Join(cache, "Modelfile"), []byte("FROM "+weights+"\n"+recipe.modelfile), 0o600)
	address := modeltest.DeadURL(t)
	ollama := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "ollama", args...)
		command.Dir = cache
		command.Env = append(os.Environ(), "HOME="+cache, "OLLAMA_MODELS="+cache+"/models", "OLLAMA_HOST="+address,
			"OLLAMA_NO_CLOUD=1", "OLLAMA_NUM_PARALLEL=1")
		command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // so that it ends its runners
		return command
	}
	server := ollama("serve")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	(&user{TB: t, timeout: time.Minute}).eventually("Ollama answers", func() bool { return ollama("list").Run() == nil })
	if output, err := ollama("create", model, "-f", "Modelfile").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return address
}

func TestRealOllama(t *testing.T) {
	address := startOllama(t, realModel)
	realUser := func(t *testing.T, provider string) *user {
		u := newUserAt(t, address)
		u.env = append(u.env, "MIMIR_PROVIDER="+provider)
		u.timeout = 5 * time.Minute
		return u
	}
	for _, provider := range []string{"", "openai"} {
		t.Run("a fan-out, a join and an approval, provider="+provider, func(t *testing.T) {
			reviewForReal(realUser(t, provider))
		})
		t.Run("a schema, a map and a fork, provider="+provider, func(t *testing.T) { mapForReal(realUser(t, provider)) })
		t.Run("faults are named, provider="+provider, func(t *testing.T) {
			u := realUser(t, provider)
			capped := u.write("capped.json", strings.Replace(oneNode(""), `"type"`, `"max_tokens":2,"type"`, 1))
			cases := map[string][]string{
				api.CodeReplyTruncated: {"run", capped, "--input", "Write a long story about the sea."},
				api.CodeNoModel:        {"run", capped, "--input", "x", "--model", "absent"},
			}
			if provider == "" { // through its OpenAI routes, Ollama cuts a long prompt and does not say so
				cases[api.CodePromptTooLong] = []string{"run", capped, "--input", strings.Repeat("1 2 3 ", 5000)}
			}
			for code, args := range cases {
				r := u.run(args...)
				wantExit(t, r, exitFailed)
				wantContains(t, r.stderr, code)
			}
		})
	}
}

// reviewForReal has an agent start the run, and approves it by key in the console.
func reviewForReal(u *user) {
	c := u.console(160, 48)
	c.waitFor("Found " + realModel)
	a := u.agent()
	a.createGraph(reviewFile)
	const start = `{"graph_id":"review","input":"Move our job queue from Redis to Postgres."}`
	id := a.call("graph_run_start", start).at("run_id")
	c.waitFor("✓ join", "◆ check", "Approvals (1)")
	c.press("2", "Judge the proposal on these views?")
	c.pressUntil("a", "by console")
	c.press("1", "completed", "✓ judge")

	run := a.call("graph_run_get", `{"run_id":%q,"full":true}`, id)
	wantAt(u, run, "data.success", "true")
	wantAt(u, run, "data.budget_counters.llm_calls", "4")
	wantAt(u, run, "data.state.views.risk", run.at("data.state.risk"))
	for _, step := range u.show(id).Steps {
		if step.Type != "llm" {
			continue
		}
		wantEqual(u, "the model of "+step.Path, step.Model, realModel)
		wantAtLeast(u, "prompt tokens of "+step.Path, step.PromptTokens, 10)
		wantAtLeast(u, "completion tokens of "+step.Path, step.CompletionTokens, 1)
		wantAtMost(u, "completion tokens of "+step.Path, step.CompletionTokens, 120)
	}
}

// mapForReal has the server hold a small model to a schema, and maps over what it wrote.
func mapForReal(u *user) {
	const spec = "../../docs/examples/questions.yaml"
	first := query[api.RunDetail](u, "run", spec, "--input", "Move our job queue to Postgres.")
	items := first.Steps[1].Items
	if items == nil {
		u.Fatalf("got %+v, want a map as the second step", first)
		return
	}
	wantAtLeast(u, "finished items", items.Done, 1)
	wantAtMost(u, "finished items", items.Done, 3)
	wantAtLeast(u, "model calls", first.Spent.LLMCalls, items.Done+2)

	fork := query[api.RunDetail](u, "runs", "fork", first.ID, "sum_up", "--prompt", "Say yes or no: {input}")
	wantEqual(u, "model calls of the fork", fork.Spent.LLMCalls, 1)
	wantContains(u, u.mustRun("runs", "verify", fork.ID), "verified")
}
