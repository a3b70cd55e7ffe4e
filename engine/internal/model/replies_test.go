package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// rawServer answers each request with the status and the body that respond returns, and keeps the requests.
type rawServer struct {
	*Endpoint
	mu       sync.Mutex
	requests []string
}

func serveRaw(t *testing.T, provider string, respond func(path, request string) (int, string)) *rawServer {
	t.Helper()
	s := &rawServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost {
			s.mu.Lock()
			s.requests = append(s.requests, string(request))
			s.mu.Unlock()
		}
		status, body := respond(r.URL.Path, string(request))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	s.Endpoint = endpointAt(t, Config{URL: server.URL, Provider: provider})
	return s
}

func serveBody(t *testing.T, status int, body string) *rawServer {
	t.Helper()
	return serveRaw(t, OpenAI, func(string, string) (int, string) { return status, body })
}

func (s *rawServer) posted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }
func delta(members string) string  { return `{"choices":[{"delta":{` + members + `}}]}` }
func finish(reason string) string  { return `{"choices":[{"finish_reason":"` + reason + `"}]}` }

var (
	half  = delta(`"content":"half"`)
	okay  = events(delta(`"content":"ok"`), finish("stop"))
	plain = Request{Model: "m", Prompt: "hello"}
)

func TestAFailureHasTheServersWordsAndIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		body       string
		code, says string
		isRetried  bool
	}{
		"an unknown reason": {
			200, events(half, finish("insufficient_system_resource")),
			api.CodeProvider, "insufficient_system", false,
		},
		"a filter": {200, events(half, finish("content_filter")), api.CodeRefused, "content_filter", false},
		"a refusal": {
			200, events(delta(`"refusal":"I will not"`), finish("stop")),
			api.CodeRefused, "I will not", false,
		},
		"the server's cap": {200, events(half, finish("length")), api.CodeReplyTruncated, "its own cap", false},
		"an error midway": {
			200, events(half, `{"error":{"message":"GPU lost"}}`, "[DONE]"),
			api.CodeProvider, "GPU lost", false,
		},
		"a 502 midway": {
			200, events(half, `{"error":{"code":502,"message":"gone"}}`),
			api.CodeProvider, "502 gone", true,
		},
		"an error as a 200": {200, `{"error":"no model is loaded"}`, api.CodeProvider, "no model is loaded", false},
		"a cause behind OpenRouter": {
			400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"bad image\"}}"}}}`,
			api.CodeProvider, "Provider returned error: bad image", false,
		},
		"a spent quota": {
			429, `{"error":{"message":"No more","code":"insufficient_quota"}}`,
			api.CodeQuotaSpent, "No more", false,
		},
		"no balance": {
			402, `{"error":{"message":"Insufficient Balance"}}`,
			api.CodeQuotaSpent, "add credit", false,
		},
		"Gemini's limit for a minute": {
			429, `[{"error":{"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED"}}]`,
			api.CodeRateLimited, "current quota", true,
		},
		"Gemini's limit for a day": {
			429, `[{"error":{"message":"Quota exceeded. Please retry in 20s.","details":[{"quotaId":"RequestsPerDay"}]}}]`,
			api.CodeQuotaSpent, "renewed", false,
		},
		"a wait in the words": {
			429, `{"error":"Please retry in 20.04s."}`,
			api.CodeRateLimited, "a wait of 20s", true,
		},
		"a weekly limit": {
			429, `{"error":"you have reached your weekly usage limit"}`,
			api.CodeQuotaSpent, "weekly", false,
		},
		"a model held back": {
			404, `{"error":"Verify yourself to use the model"}`,
			api.CodeNoModel, "Verify yourself", false,
		},
		"Azure's filter": {
			400, `{"error":{"message":"No","code":"content_filter"}}`,
			api.CodeRefused, "reword", false,
		},
		"a bad call at Groq": {
			400, `{"error":{"message":"Failed","code":"tool_use_failed"}}`,
			api.CodeProvider, "Failed", true,
		},
		"a cap that is too large": {
			400, `{"error":"'max_tokens' is too large: 9000. The maximum context length is 8192"}`,
			api.CodeProvider, "lower or remove max_tokens", false,
		},
		"too long for Gemini": {
			400, `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`,
			api.CodePromptTooLong, "token count (9)", false,
		},
		"too long for Groq": {
			400, `{"error":"Please reduce the length of the messages"}`,
			api.CodePromptTooLong, "shorten", false,
		},
		"too long for LM Studio": {
			400, `{"error":"The prompt is greater than the context length"}`,
			api.CodePromptTooLong, "shorten", false,
		},
		"a wrong key at Gemini": {
			400, `[{"error":{"message":"Please pass a valid API key"}}]`,
			api.CodeProvider, "MIMIR_API_KEY", false,
		},
		"what was not sent": {
			400, `{"error":"temperature is wrong"}`,
			api.CodeProvider, "temperature is wrong", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serveBody(t, c.status, c.body)
			_, err := server.Chat(t.Context(), plain, unobserved)
			wantError(t, err, c.code, c.says)
			if _, isRetried := errors.AsType[throttled](err); isRetried != c.isRetried {
				t.Errorf("a run would try it again: got %v, want %v", isRetried, c.isRetried)
			}
			if got := len(server.posted()); got != 1 {
				t.Errorf("got %d requests, want 1", got)
			}
		})
	}
}

func TestEachShapeOfAReplyIsRead(t *testing.T) {
	const call = `"tool_calls":[{"function":{"name":"read","arguments":{"n":1}}}]`
	const parts = `"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"text":"yes"}]`
	for _, c := range []struct{ body, want string }{
		{events(delta(parts), finish("stop"), "[DONE]"), "yes|hm|[]"},
		{events(delta(call), finish("tool_calls")), `||[{"name":"read","arguments":{"n":1}}]`},
		{"\n {\"choices\":[{\"message\":\n{\"content\":\"all at once\"}}]}", "all at once||[]"},
		{": keep-alive\r\n\r\n" + strings.ReplaceAll(okay, "\n", "\r\n"), "ok||[]"},
	} {
		reply, err := serveBody(t, 200, c.body).Chat(t.Context(), plain, unobserved)
		calls, _ := json.Marshal(append([]ToolCall{}, reply.Calls...))
		if got := fmt.Sprintf("%s|%s|%s", reply.Answer, reply.Reasoning, calls); got != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.body, got, err, c.want)
		}
	}
}

func TestThinkingTokensAndAReportedCostAreCounted(t *testing.T) {
	usage := events(`{"usage":{"prompt_tokens":5,"completion_tokens":7,"total_tokens":1512,"cost":0.25}}`)
	reply, err := serveBody(t, 200, okay+usage).Chat(t.Context(), plain, unobserved)
	if err != nil || reply.CompletionTokens != 1507 || reply.Cost != 0.25 || !reply.Priced {
		t.Errorf("got %+v (%v), want 1507 tokens that cost 0.25", reply, err)
	}
}

func TestOnlyARefusalOfTheOptionItselfIsRemembered(t *testing.T) {
	for refusal, wantRequests := range map[string]int{
		"`temperature` is deprecated for this model.": 3,
		"temperature: range: 0..1":                    4,
	} {
		server := serveRaw(t, OpenAI, func(_, request string) (int, string) {
			if strings.Contains(request, "temperature") {
				return 400, refusal
			}
			return 200, okay
		})
		request := plain
		request.Temperature = new(1.5)
		for range 2 {
			if reply, err := server.Chat(t.Context(), request, unobserved); !strings.Contains(reply.Adapted, "temperature") {
				t.Errorf("%s: got %+v (%v), want it to say that the temperature was left out", refusal, reply, err)
			}
		}
		if got := len(server.posted()); got != wantRequests {
			t.Errorf("%s: got %d requests, want %d", refusal, got, wantRequests)
		}
	}
}

func TestEveryQuirkRuleHasADescription(t *testing.T) {
	for _, rule := range quirkRules {
		if quirkDescriptions[rule.quirk] == "" {
			t.Errorf("the quirk that %s teaches has no description", rule.pattern)
		}
	}
}

func TestReasoningInTagsOfAnyKindLeavesTheAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"hmm</think>yes": "yes", "hmm </think>\n\nyes": "yes", "</think>yes": "yes", "<thinking>hmm</thinking>yes": "yes",
		"<thought>hmm</thought> yes": "yes", "[THINK]hmm[/THINK]yes": "yes",
		"<think>a</think>\n<think>b</think>yes": "yes", "<|channel>thought\nhmm<channel|>yes": "yes",
		"{a} is a set\n</think>\nyes": "yes", "I see. </think> yes": "yes",
		"Strip all up to the </think> tag.": "Strip all up to the </think> tag.",
		"End it with `</think>` there":      "End it with `</think>` there", `{"tag":"</think>"}`: `{"tag":"</think>"}`,
	} {
		if got, _ := splitThinking(text, true); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	const answer = "The tag </think> ends it."
	request := Request{Model: "m", Prompt: "What does </think> do?"}
	server := serveBody(t, 200, events(delta(`"content":"`+answer+`"`), finish("stop"), "[DONE]"))
	reply, err := server.Chat(t.Context(), request, unobserved)
	if reply.Answer != answer {
		t.Errorf("asked about the tag: got %q (%v), want %q", reply.Answer, err, answer)
	}
}

func TestACallInMarkupIsRecovered(t *testing.T) {
	tools := []Tool{{Name: "read", Schema: op.SchemaFor[struct {
		Lines int    `json:"lines"`
		Path  string `json:"path"`
	}]()}}
	const arguments = `{"lines":5,"path":"007"}`
	for _, answer := range []string{
		"I will look.\n<function=read>\n<parameter=path>\n007\n</parameter>\n" +
			"<parameter=lines>5</parameter>\n</function>\n</tool_call>",
		"<function=read>" + arguments + "</function>",
		"[TOOL_CALLS]read[ARGS]" + arguments,
		`[TOOL_CALLS][{"name":"read","arguments":` + arguments + "}]",
	} {
		if calls, err := Recover(answer, tools); len(calls) != 1 || string(calls[0].Arguments) != arguments {
			t.Errorf("%q: got %s (%v), want one call with %s", answer, calls, err, arguments)
		}
	}
	if _, err := Recover("<function=read><parameter=path>cut", tools); err == nil {
		t.Error("half a call passed for an answer")
	}
	if calls, err := Recover("Some models write `<function=read>`.", tools); calls != nil || err != nil {
		t.Errorf("quoted markup: got %s, %v, want an answer", calls, err)
	}
}

func TestOllamaKeepsItsLoadedWindowUntilAReplyOutgrowsIt(t *testing.T) {
	server := serveRaw(t, Ollama, func(path, request string) (int, string) {
		switch {
		case path == "/api/ps":
			return 200, `{"models":[{"name":"m:latest","context_length":6000}]}`
		case strings.Contains(request, `"num_ctx":6000`):
			return 200, `{"message":{"content":"lost the start"},"done":true,"done_reason":"stop","eval_count":7000}`
		}
		return 200, `{"message":{"content":"whole"},"done":true,"done_reason":"stop","eval_count":7000}`
	})
	reply, err := server.Chat(t.Context(), plain, unobserved)
	if reply.Answer != "whole" || reply.CompletionTokens != 14000 {
		t.Errorf("got %+v (%v), want the second reply, and the tokens of both", reply, err)
	}
	if first := server.posted()[0]; strings.Contains(first, "shift") {
		t.Errorf("got the request %s, want nothing that makes Ollama load the model again", first)
	}
}

func TestAModelThatNeverStopsFailsAtTheLargestWindow(t *testing.T) {
	server := serveRaw(t, Ollama, func(path, _ string) (int, string) {
		if path == "/api/ps" {
			return 200, `{"models":[{"name":"m:latest","context_length":4096}]}`
		}
		return 200, strings.Repeat(`{"message":{"content":"again "}}`+"\n", 5000) + `{"done":true,"done_reason":"stop"}`
	})
	if _, err := server.Chat(t.Context(), plain, unobserved); !op.HasCode(err, api.CodeReplyTruncated) {
		t.Errorf("got %v, want %s", err, api.CodeReplyTruncated)
	}
	if posted := strings.Join(server.posted(), "\n"); !strings.Contains(posted, `"num_ctx":32768`) {
		t.Errorf("got the requests %s, want one with the largest window", posted)
	}
}

func TestTheTimeInOllamasQueueIsNotCounted(t *testing.T) {
	longAgo := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		provider    string
		lastChunkAt time.Time
		ahead       Request
		wantsToWait bool
	}{
		"behind a call that streams":     {Ollama, time.Now(), plain, true},
		"behind a call that uses a tool": {Ollama, longAgo, Request{Tools: []Tool{{}}}, true},
		"at a server that hangs":         {Ollama, longAgo, plain, false},
		"at a server with no queue":      {OpenAI, time.Now(), plain, false},
	} {
		e := endpointAt(t, Config{Provider: c.provider})
		e.lastChunkAt = c.lastChunkAt
		e.inFlight[&call{endpoint: e, request: adapt(c.ahead, 0), clock: clock{sent: longAgo}}] = true
		request := adapt(Request{Timeout: 30 * time.Minute}, 0)
		queued := &call{endpoint: e, request: request, clock: clock{sent: longAgo.Add(1)}}
		if left, _ := queued.timeLeft(); left > 0 != c.wantsToWait {
			t.Errorf("%s: got %s left, want it to wait: %v", name, left, c.wantsToWait)
		}
	}
}

func TestAProbeWorksAgainstEveryProfile(t *testing.T) {
	script := func(_ context.Context, call modeltest.Call) modeltest.Reply {
		switch {
		case call.Tools == nil:
			return modeltest.Say(`{"city": "Paris"}`)
		case len(call.Messages) == 1:
			return modeltest.Use("get_weather", `{"city":"Paris"}`)
		}
		return modeltest.Say("It is 17 degrees.")
	}
	for _, profile := range modeltest.Profiles() {
		t.Run(profile.Name, func(t *testing.T) {
			server := modeltest.StartProfile(t, profile, script)
			pool, err := NewPool([]Config{{URL: server.URL, APIKey: profile.Key}}, func() {})
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			results := pool.Probe(t.Context(), profile.Model)
			hasProblem := func(result api.ProbeResult) bool { return result.Problem != "" }
			if len(results) != 4 || slices.ContainsFunc(results, hasProblem) {
				t.Errorf("got %+v, want four features that work", results)
			}
		})
	}
}

func TestAServersOwnCapIsRaisedOnce(t *testing.T) {
	cut := events(half, finish("length"), `{"usage":{"completion_tokens":256}}`)
	for name, c := range map[string]struct {
		withCap func() (int, string)
		want    string
	}{
		"a server that takes the cap":   {func() (int, string) { return 200, okay }, "ok"},
		"a server that refuses the cap": {func() (int, string) { return 400, "max_tokens is too large" }, "its own cap"},
	} {
		server := serveRaw(t, OpenAI, func(_, request string) (int, string) {
			if strings.Contains(request, "max_tokens") {
				return c.withCap()
			}
			return 200, cut
		})
		reply, err := server.Chat(t.Context(), plain, unobserved)
		if got := fmt.Sprint(reply.Answer, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestResultsAsTextGoBackAsOneTurn(t *testing.T) {
	request := plain
	request.Turns = []Turn{{Role: Assistant}, {Role: Result, Text: "one"}, {Role: Result, Text: "two"}}
	if got := adapt(request, noTools).Turns; len(got) != 2 || !strings.Contains(got[1].Text, "two") {
		t.Errorf("got %+v, want the model's turn and one of the user's", got)
	}
}

func TestEachFormOfAnAzureAddressLeadsToItsRoutes(t *testing.T) {
	const resource = "https://shop.openai.azure.com"
	for path, want := range map[string]string{
		"":           "/openai/v1",
		"/openai/v1": "/openai/v1",
		"/openai/responses?api-version=2025-04-01-preview": "/openai/v1",
		"/openai/deployments/d?api-version=2024-10-21":     "/openai/deployments/d?api-version=2024-10-21",
	} {
		base, _ := ParseURL(resource + path)
		if got := newOpenAI(base, nil).root.String(); got != resource+want {
			t.Errorf("%q: got %s, want %s", path, got, resource+want)
		}
	}
}

func TestANamedModelNeedsNoList(t *testing.T) {
	server := serveBody(t, 404, "")
	server.Choose("m")
	if _, err := server.Resolve(t.Context(), ""); err != nil {
		t.Errorf("got %v, want the named model taken on trust", err)
	}
}

func TestTheFaultOfACallInTextNamesTheToolAndTheArgument(t *testing.T) {
	schema := op.SchemaFor[struct {
		Path string `json:"path"`
	}]()
	_, misfit := op.FitArguments(json.RawMessage(`{}`), schema)
	if misfit == nil {
		t.Fatal("a call without its path fits the schema, want an error")
	}

	_, fault := Recover(`<tool_call>{"name":"read","arguments":{}}</tool_call>`, []Tool{{Name: "read", Schema: schema}})
	if want := "read: " + misfit.Error(); fault == nil || fault.Error() != want {
		t.Errorf("got %v, want %s", fault, want)
	}
}
