package model

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

var hello = Request{Model: modeltest.Model, Prompt: "say two words", MaxTokens: 50}

func unobserved(api.StepStatus, Reply) {}

func always(reply modeltest.Reply) modeltest.Script {
	return func(context.Context, modeltest.Call) modeltest.Reply { return reply }
}

func endpointAt(t *testing.T, config Config) *Endpoint {
	t.Helper()
	e, err := newEndpoint(config, func() {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantError ends the test unless err has the code, and fails it unless the message contains the text.
func wantError(t *testing.T, err error, code, text string) {
	t.Helper()
	if !op.HasCode(err, code) {
		t.Fatalf("got %#v, want an error with the code %s", err, code)
	}
	if !strings.Contains(err.Error(), text) {
		t.Errorf("got %q, want it to contain %q", err, text)
	}
}

type providerCheck func(*testing.T, *Endpoint, *modeltest.Server)

// eachProvider holds every provider to the same behaviour.
func eachProvider(t *testing.T, config Config, script modeltest.Script, check providerCheck) {
	t.Helper()
	for provider, path := range map[string]string{Ollama: "", OpenAI: "/openai/v1/"} {
		t.Run(provider, func(t *testing.T) {
			server := modeltest.Start(t, script)
			config.URL = server.URL + path
			e := endpointAt(t, config)
			check(t, e, server)
			wantEqual(t, "the detected provider", e.Status().Provider, provider)
		})
	}
}

func TestAReplyStreamsWithItsRealCounts(t *testing.T) {
	script := always(modeltest.Say("two words"))
	eachProvider(t, Config{APIKey: "k"}, script, func(t *testing.T, e *Endpoint, server *modeltest.Server) {
		var seen []string
		request := hello
		request.JSON = true
		reply, err := e.Chat(t.Context(), request, func(phase api.StepStatus, partial Reply) {
			seen = append(seen, string(phase)+":"+partial.Answer)
		})
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, "the answer", reply.Answer, "two words")
		wantEqual(t, "prompt tokens", reply.PromptTokens, 3)
		wantEqual(t, "completion tokens", reply.CompletionTokens, 2)
		const wantStart = "waiting:|streaming:two|streaming:two words"
		if got := strings.Join(seen, "|"); !strings.HasPrefix(got, wantStart) {
			t.Errorf("observed %s, want it to start with %s", got, wantStart)
		}

		call := server.Calls()[0]
		wantEqual(t, "JSON mode", call.JSON, true)
		wantEqual(t, "the cap", call.MaxTokens, 50)
		wantEqual(t, "the Authorization header", call.Authorization, "Bearer k")
	})
}

func TestReasoningIsKeptApart(t *testing.T) {
	for name, reply := range map[string]modeltest.Reply{
		"own field":       {Reasoning: []string{"hm", "m"}, Text: []string{"yes"}},
		"straddling tags": {Text: strings.Split("\n<think>hmm</think>\n\nyes", "")},
	} {
		t.Run(name, func(t *testing.T) {
			eachProvider(t, Config{}, always(reply), func(t *testing.T, e *Endpoint, _ *modeltest.Server) {
				got, err := e.Chat(t.Context(), hello, func(_ api.StepStatus, partial Reply) {
					if strings.Trim(partial.Answer, "yes") != "" || strings.Trim(partial.Reasoning, "hm") != "" {
						t.Errorf("got the partial reply %+v, want no tag and no reasoning in the answer", partial)
					}
				})
				wantEqual(t, "the error", err, nil)
				wantEqual(t, "the answer", got.Answer, "yes")
				wantEqual(t, "the reasoning", got.Reasoning, "hmm")
			})
		})
	}
}

func TestTagsInsideAnAnswerStay(t *testing.T) {
	for text, want := range map[string]string{
		"Use <think>x</think> tags.": "Use <think>x</think> tags.",
		"hmm\n</think>\nyes":         "yes",
		"<th":                        "<th",
		"<think>cut":                 "",
	} {
		if got, _ := splitThinking(text, true); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNoBadReplyPassesForAnAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		reply      modeltest.Reply
		code, says string
		transient  bool
	}{
		"empty":          {modeltest.Say(" \n"), api.CodeEmptyReply, "empty", true},
		"only reasoning": {modeltest.Say("<think>hmm</think>"), api.CodeEmptyReply, "empty", true},
		"cut by the cap": {
			modeltest.Reply{Text: []string{"half"}, CutShort: true},
			api.CodeReplyTruncated, "max_tokens", false,
		},
		"cut in reasoning": {
			modeltest.Reply{Reasoning: []string{"hm"}, CutShort: true},
			api.CodeReplyTruncated, "reasoning", false,
		},
		"ends early": {
			modeltest.Reply{Text: []string{"half"}, Broken: true},
			api.CodeStreamBroken, "ended", true,
		},
		"ends at once": {modeltest.Reply{Broken: true}, api.CodeStreamBroken, "ended", true},
		"empty 502":    {modeltest.Reply{Status: 502}, api.CodeProvider, "502", true},
		"too long, Ollama": {
			modeltest.Reply{Status: 400, Error: "the input length exceeds the context length"},
			api.CodePromptTooLong, "shorten", false,
		},
		"too long, OpenAI": {
			modeltest.Reply{Status: 400, Error: "This model's maximum context length is 8 tokens"},
			api.CodePromptTooLong, "shorten", false,
		},
		"key echoed in 401": {
			modeltest.Reply{Status: 401, Error: "bad key sesame"},
			api.CodeProvider, "bad key [key]", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProvider(t, Config{APIKey: "sesame"}, always(c.reply), func(t *testing.T, e *Endpoint, _ *modeltest.Server) {
				_, err := e.Chat(t.Context(), hello, unobserved)
				wantError(t, err, c.code, c.says)
				wantEqual(t, "transient", op.AsError(err, "").Transient, c.transient)
			})
		})
	}
}

func TestRetryAfterIsPassedOn(t *testing.T) {
	script := always(modeltest.Reply{Status: http.StatusTooManyRequests, RetryAfter: "7"})
	eachProvider(t, Config{}, script, func(t *testing.T, e *Endpoint, _ *modeltest.Server) {
		_, err := e.Chat(t.Context(), hello, unobserved)
		wantError(t, err, api.CodeRateLimited, "429")
		throttle, _ := errors.AsType[throttled](err)
		wantEqual(t, "the wait", throttle.RetryAfter(), 7*time.Second)
	})
}

func TestATimeoutMeansWhatItSays(t *testing.T) {
	stalls := always(modeltest.Reply{Text: []string{"a"}, Hold: make(chan struct{})})
	eachProvider(t, Config{}, stalls, func(t *testing.T, e *Endpoint, _ *modeltest.Server) {
		e.timeouts.betweenTokens = 20 * time.Millisecond
		_, err := e.Chat(t.Context(), hello, unobserved)
		wantError(t, err, api.CodeTimeout, "said nothing for 20ms")

		request := hello
		request.Timeout = 60 * time.Millisecond
		_, err = e.Chat(t.Context(), request, unobserved)
		wantError(t, err, api.CodeTimeout, "within 60ms")
	})
}

func TestADefaultModelIsGuessedOnlyOnOllamaOrAmongOne(t *testing.T) {
	eachProvider(t, Config{}, nil, func(t *testing.T, e *Endpoint, server *modeltest.Server) {
		server.SetModels("big", "chat-mini", "tiny-embed")
		got, err := e.DefaultModel(t.Context())
		if e.Status().Provider == Ollama {
			if got != "chat-mini" {
				t.Errorf("got %q, %v, want the smallest chat model", got, err)
			}
			return
		}
		if !op.HasCode(err, api.CodeNoModel) || !strings.Contains(err.Error(), "big, chat-mini; choose one") {
			t.Errorf("got %q, %v, want to be asked", got, err)
		}
		server.SetModels("big", "tiny-embed")
		if got, err := e.DefaultModel(t.Context()); got != "big" {
			t.Errorf("got %q, %v, want the only chat model", got, err)
		}
	})
}

func TestAMissingModelAndADeadEndpointNameTheirFixes(t *testing.T) {
	server := modeltest.Start(t, nil)
	_, err := endpointAt(t, Config{URL: server.URL}).Chat(t.Context(), Request{Model: "gone"}, unobserved)
	wantError(t, err, api.CodeNoModel, "`ollama pull gone`")

	dead := strings.Replace(modeltest.DeadURL(t), "//", "//me:sesame@", 1)
	_, err = endpointAt(t, Config{URL: dead}).Chat(t.Context(), hello, unobserved)
	wantError(t, err, api.CodeUnreachable, "`ollama serve`")
	if strings.Contains(err.Error(), "sesame") {
		t.Errorf("got %q, want no password in it", err)
	}
}

func TestOllamasWindowGrowsToFitAndNeverShrinks(t *testing.T) {
	server := modeltest.Start(t, always(modeltest.Say("ok")))
	e := endpointAt(t, Config{URL: server.URL, Context: 20_000})
	for i, c := range []struct{ bytes, window int }{{10, 4096}, {20_000, 8192}, {10, 8192}, {900_000, 20_000}} {
		_, err := e.Chat(t.Context(), Request{Model: modeltest.Model, Prompt: strings.Repeat("x", c.bytes)}, unobserved)
		if got := server.Calls()[i].Context; err != nil || got != c.window {
			t.Errorf("%d bytes: num_ctx %d, want %d (%v)", c.bytes, got, c.window, err)
		}
	}
}

func TestASerialServerIsDetectedFromTheTimingOfItsCalls(t *testing.T) {
	type timing struct{ sent, first, last int }
	for name, c := range map[string]struct {
		calls        []timing
		ever, atLast bool
	}{
		"queued":                {[]timing{{0, 100, 2000}, {0, 2100, 3000}}, true, true},
		"sent later":            {[]timing{{0, 100, 2000}, {2010, 2100, 3000}}, false, false},
		"side by side":          {[]timing{{0, 100, 2000}, {0, 600, 3000}}, false, false},
		"a third for two slots": {[]timing{{0, 100, 5000}, {0, 150, 2000}, {500, 2100, 2200}}, false, false},
		"queued no more": {
			[]timing{{0, 100, 1000}, {0, 1100, 2000}, {3000, 3100, 4000}, {3000, 3150, 4000}},
			true, false,
		},
		"side by side no more": {
			[]timing{{0, 100, 1000}, {0, 150, 1000}, {2000, 2100, 3000}, {2000, 3100, 4000}},
			true, true,
		},
	} {
		var detector serialDetector
		wasEverSerial := false
		at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
		for now := 0; now <= 5000; now += 50 {
			for _, timing := range c.calls {
				current := &call{clock: clock{sent: at(timing.sent), first: at(timing.first), last: at(now)}}
				if timing.first <= now && now <= timing.last {
					detector.recordChunk(current)
				}
				wasEverSerial = wasEverSerial || detector.isSerial
				if now == timing.last {
					detector.recordEnd(current)
				}
			}
		}
		wantEqual(t, name+": serial at some time", wasEverSerial, c.ever)
		wantEqual(t, name+": serial at the end", detector.isSerial, c.atLast)
	}
}

func TestAddressesAsPeopleGiveThem(t *testing.T) {
	for given, want := range map[string]string{
		"http://h:1/v1/chat/completions": "http://h:1", "http://h/api/": "http://h", "http://h/api/chat": "http://h",
		"https://h/api/v1": "https://h/api", "https://u:p@h/x?key=1": "https://h/x",
	} {
		if base, err := ParseURL(given); err != nil || ShowURL(base) != want {
			t.Errorf("%s: got %v (%v), want %s", given, base, err, want)
		}
	}
	if _, err := ParseURL("localhost:11434"); err == nil {
		t.Error("an address with no scheme was accepted")
	}
}
