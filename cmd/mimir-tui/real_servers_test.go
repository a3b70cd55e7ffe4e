//go:build real

package main

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// convertedWeights returns the GGUF file that Ollama makes of a model's weights.
func convertedWeights(t *testing.T, model string) string {
	t.Helper()
	show := exec.CommandContext(t.Context(), "ollama", "show", "--modelfile", model)
	show.Env = append(os.Environ(), "OLLAMA_HOST="+startOllama(t, model))
	modelfile, err := show.Output()
	from := regexp.MustCompile(`(?m)^FROM (.+)$`).FindSubmatch(modelfile)
	if err != nil || from == nil {
		t.Fatalf("got the Modelfile %q (%v), want one with a FROM line", modelfile, err)
	}
	return string(from[1])
}

// startLlamaServer runs llama.cpp's server with one small model, and returns its address.
func startLlamaServer(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("llama-server"); err != nil {
		skipLoudly(t, "llama-server is not on the PATH")
	}
	weights := convertedWeights(t, realToolUser)
	address, _ := url.Parse(modeltest.DeadURL(t))
	logFile := filepath.Join(t.TempDir(), "llama-server.log")
	server := exec.CommandContext(t.Context(), "llama-server", "--model", weights, "--alias", realToolUser,
		"--host", address.Hostname(), "--port", address.Port(), "--threads", "1", "--parallel", "1",
		"--ctx-size", "4096", "--jinja", "--chat-template-file", "testdata/templates/tools.jinja", "--log-file", logFile)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait()
		if log, _ := os.ReadFile(logFile); t.Failed() {
			t.Logf("the end of llama-server's log:\n%s", log[max(0, len(log)-2000):])
		}
	})
	(&user{TB: t, timeout: 2 * time.Minute}).eventually("llama-server has loaded its model", func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address.String()+"/health", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return address.String()
}

// newSlowUser returns a user with a long timeout, who has set an address and nothing else.
func newSlowUser(t *testing.T, address string) *user {
	u := newUserAt(t, address)
	u.timeout = 5 * time.Minute
	return u
}

func TestRealLlamaServer(t *testing.T) {
	address := startLlamaServer(t)
	t.Run("a schema", func(t *testing.T) { schemaForReal(newSlowUser(t, address)) })
	t.Run("a tool loop", func(t *testing.T) { toolLoopForReal(newSlowUser(t, address)) })
	t.Run("faults are named", func(t *testing.T) {
		u := newSlowUser(t, address)
		capped := u.write("capped.json", strings.Replace(oneNode(""), `"type"`, `"max_tokens":2,"type"`, 1))
		inputs := map[string]string{
			api.CodeReplyTruncated: "Write a long story about the sea.",
			api.CodePromptTooLong:  strings.Repeat("1 2 3 ", 5000),
		}
		for code, input := range inputs {
			if got := u.run("run", capped, "--input", input).stderr; !strings.Contains(got, code) {
				t.Errorf("got %q, want %s", got, code)
			}
		}
	})
}

func TestRealOllamaHoldsASchemaAndRunsAToolLoop(t *testing.T) {
	address := startOllama(t, realToolUser)
	for _, provider := range []string{"", "openai"} {
		t.Run("provider="+provider, func(t *testing.T) {
			u := newSlowUser(t, address)
			u.env = append(u.env, "MIMIR_PROVIDER="+provider)
			schemaForReal(u)
			toolLoopForReal(u)
		})
	}
}

// schemaForReal asks for nothing of what its schema wants, so only the server can have made the reply fit.
func schemaForReal(u *user) {
	const picker = `{"name":"picker","entry":"a","edges":[{"from":"a","to":"END"}],"nodes":[{"id":"a","type":"llm",
		"prompt":"Say hello.","max_tokens":100,"config":{"temperature":0,"schema":{"type":"object",
		"additionalProperties":false,"required":["animal"],"properties":{"animal":{"enum":["walrus"]}}}}}]}`
	answer := u.mustRun("run", u.write("picker.json", picker), "--input", "x")
	if got, want := strings.Join(strings.Fields(answer), ""), `{"animal":"walrus"}`; got != want {
		u.Errorf("got %s, want %s", got, want)
	}
}

// toolLoopForReal has the model call a tool, and then say something that only the tool's result could tell it.
func toolLoopForReal(u *user) {
	const lister = `{"name":"lister","entry":"a","edges":[{"from":"a","to":"END"}],"nodes":[{"id":"a","type":"agent",
		"max_tokens":100,"config":{"tools":["list_dir"],"code_mode":false,"temperature":0}}]}`
	u.folder = filepath.Dir(u.write("shop/walrus.txt", ""))
	answer := u.mustRun("run", u.write("lister.json", lister), "--input", "List the folder.")
	if !strings.Contains(answer, "walrus") {
		u.Errorf("got the answer %q, want the name of the file", answer)
	}
	id := query[api.Runs](u, "runs", "list").Runs[0].ID
	if calls := u.show(id).Spent.LLMCalls; calls != 2 {
		u.Errorf("the agent took %d turns, want 2", calls)
	}
}
