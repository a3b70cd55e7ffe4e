package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// useProfile restarts Mimir for a user who has set only an address, a key and a model.
func (m *mimir) useProfile(profile modeltest.Profile, script modeltest.Script) {
	m.model = modeltest.StartProfile(m.TB, profile, script)
	m.config.Model = model.Config{URL: m.model.URL, APIKey: profile.Key, Model: profile.Model}
	m.restart()
}

// forEachProfile runs a test in parallel against each imitated model server.
func forEachProfile(t *testing.T, script modeltest.Script, test func(*testing.T, tree, modeltest.Profile)) {
	for _, profile := range modeltest.Profiles() {
		t.Run(profile.Name, func(t *testing.T) {
			t.Parallel()
			f := openForAgents(t, script, map[string]string{"a.txt": "One", "b.txt": "Two"})
			f.useProfile(profile, script)
			t.Cleanup(func() { t.Logf("the server refused: %q", f.model.Refusals()) })
			test(t, f, profile)
		})
	}
}

const (
	wholeAnswer = "A question, answered in full."
	onePlan     = `{"overview":{"goal":"Read the file."},"tasks":[{"id":"read","title":"Read the file",` +
		`"agentRoleDescription":"A reader","prompt":"Report what a.txt holds.",` +
		`"verificationCriteria":["The report quotes the file."],"dependencies":[]}]}`
)

// doTemplates plays every part in the templates. Its reviewer reads a file and then answers in prose, so that it has
// to be asked again for a verdict, with a schema, in a conversation that has tool calls.
func doTemplates(ctx context.Context, call modeltest.Call) modeltest.Reply {
	read := use("read_file", `{"target_file":"a.txt"}`)
	switch {
	case strings.Contains(call.Prompt, "Review this work."):
		verdict := say(`{"passed":true,"score":90,"feedback":"The report quotes the file."}`)
		return modeltest.Play(read, say("The report is right."), verdict)(ctx, call)
	case strings.Contains(call.Prompt, "Task: Read the file"):
		return modeltest.Play(read, say(wholeAnswer))(ctx, call)
	case strings.Contains(call.Prompt, "The request:"):
		return say(onePlan)
	case strings.Contains(call.Prompt, "Reply with JSON only"):
		return say(`{"steps":["Look."],"workstreams":[],"valid":true,"issues":[]}`)
	}
	return say(wholeAnswer)
}

func TestEveryTemplateRunsOnEveryServer(t *testing.T) {
	forEachProfile(t, doTemplates, func(t *testing.T, f tree, _ modeltest.Profile) {
		for _, template := range graph.Templates() {
			if len(template.Inputs) > 0 { // it is for coding agents, which bring their own models
				continue
			}
			source := api.Source{Graph: template.ID, Input: `"What does a.txt hold?"`}
			id := call(f.mimir, api.StartRun, api.Start{Source: source}).Run.ID
			result := "final_state"
			if template.ID == "plan_and_work" {
				f.decide(id, "approve", api.Decision{Approve: true})
				result = "final_state.read.output"
			}
			run := f.finish(id)
			if got := at(run, result); got != wholeAnswer {
				t.Errorf("%s gave %s, want %q; its error is %s", template.ID, got, wholeAnswer, at(run, "error"))
			}
		}
		if got := f.model.Count("Task: Read the file"); got != 5 {
			t.Errorf("the worker and the reviewer made %d calls, want 5", got)
		}
	})
}

func TestAnAgentOutlivesRestartsOnEveryServer(t *testing.T) {
	twoCalls := modeltest.Reply{Calls: []modeltest.ToolCall{
		{Name: "read_file", Arguments: `{"target_file":"a.txt"}`},
		{Name: "write", Arguments: `{"file_path":"c.txt","contents":"Drei, très bien"}`},
	}}
	withoutThinking := use("write", `{"file_path":"d.txt","contents":"Four"}`)
	withoutThinking.Reasoning = []string{}
	withoutThinking.Text = []string{"One more file."}
	script := modeltest.Play(twoCalls, withoutThinking, say(wholeAnswer))

	forEachProfile(t, script, func(t *testing.T, f tree, _ modeltest.Profile) {
		id := f.start(agentSpec(), `"Write two files."`)
		for _, write := range []string{"a#3", "a#5"} {
			f.awaitApproval(id, write)
			f.restart()
			f.decide(id, write, api.Decision{Approve: true})
		}
		f.expect(f.finish(id), "final_state", wholeAnswer, "error", "null")
		f.wantFile("c.txt", "Drei, très bien")
		f.wantFile("d.txt", "Four")
		f.wantToolResults("One", "c.txt", "d.txt")
		if got := len(f.model.Calls()); got != 3 {
			t.Errorf("the model had %d turns, want 3", got)
		}
		f.wantSound(id)
	})
}

func TestATemperatureAndASchemaWorkOnEveryServer(t *testing.T) {
	const schema = `"schema":{"type":"object","required":["n"],` +
		`"properties":{"n":{"type":"integer","minimum":1},"note":{"type":"string"}}}`
	forEachProfile(t, modeltest.Play(say(`{"n": 3}`)), func(t *testing.T, f tree, _ modeltest.Profile) {
		count := spec("a>b>END", llm("a", "Count.", `"json_mode":true`), llm("b", "Count.", `"temperature":0.2`, schema))
		f.expect(f.run(count, `"x"`), "final_state.n", "3", "error", "null")
		refused := len(f.model.Refusals())
		f.expect(f.run(count, `"x"`), "final_state.n", "3")
		// What is wrong with one schema says nothing of the next, so only that may be refused again.
		aboutThisSchema := func(refusal string) bool { return strings.Contains(refusal, "json_schema.schema") }
		if again := slices.DeleteFunc(f.model.Refusals()[refused:], aboutThisSchema); len(again) > 0 {
			t.Errorf("the second run was refused for %q, want what the first learnt to be remembered", again)
		}
	})
}

func TestThinkingIsCountedOnEveryServer(t *testing.T) {
	forEachProfile(t, modeltest.Play(say("Two words.")), func(t *testing.T, f tree, _ modeltest.Profile) {
		step := f.await(f.start(spec("a>END", llm("a", "Speak.")), `"x"`), "run:completed").Steps[0]
		if got, want := step.CompletionTokens, modeltest.ThinkingTokens+2; got != want {
			t.Errorf("counted %d tokens of reply, want %d", got, want)
		}
	})
}

func TestOpenRoutersOwnFigureIsTheCost(t *testing.T) {
	m := open(t, obedient)
	m.useProfile(modeltest.OpenRouter, obedient)
	run := m.await(m.start(spec("a>END", llm("a", "Speak.")), `"x"`), "run:completed")
	if got := run.Steps[0].Cost; got != modeltest.OpenRouterCost {
		t.Errorf("the call cost %v, want %v", got, modeltest.OpenRouterCost)
	}
}

func TestOllamaKeepsTheModelThatAnotherClientLoaded(t *testing.T) {
	m := open(t, obedient)
	m.useProfile(modeltest.Ollama, obedient)
	m.model.Load(modeltest.Ollama.Model, 16384)
	m.expect(m.run(spec("a>END", llm("a", "say yes")), `"x"`), "final_state", "yes")
	if got := m.model.Loads(); got != 1 {
		t.Errorf("the model was loaded %d times, want 1", got)
	}
}

func TestFaultsAreNamedOnEveryServer(t *testing.T) {
	forEachProfile(t, modeltest.Play(say(wholeAnswer)), func(t *testing.T, f tree, profile modeltest.Profile) {
		speak := spec("a>END", llm("a", "{input}"))
		tooLong := `"` + strings.Repeat("a ", modeltest.WindowTokens+1) + `"`
		f.expect(f.run(speak, tooLong), "error_code", api.CodePromptTooLong)

		capped := strings.Replace(speak, `"type":"llm"`, `"type":"llm","max_tokens":100`, 1)
		f.expect(f.run(capped, `"Speak."`), "error_code", api.CodeReplyTruncated)

		if profile.Key != "" {
			f.config.Model.APIKey = "another-key"
			f.restart()
			if got := at(f.run(speak, `"Speak."`), "error"); !strings.Contains(got, "MIMIR_API_KEY") {
				t.Errorf("with the wrong key got %q, want the advice to set MIMIR_API_KEY", got)
			}
		}
	})
}

func TestTheModelIsFoundOnEveryServer(t *testing.T) {
	forEachProfile(t, modeltest.Play(say(wholeAnswer)), func(t *testing.T, f tree, profile modeltest.Profile) {
		listed := call(f.mimir, api.ListModels, op.None{}).Models
		if !slices.ContainsFunc(listed, func(m api.Model) bool { return m.Name == profile.Model }) {
			t.Errorf("the models are %v, want %s among them", listed, profile.Model)
		}
		if problem := call(f.mimir, api.GetStatus, op.None{}).Endpoint.Problem; problem != nil {
			t.Errorf("the status has the problem %q, want none", problem.Message)
		}
	})
}

func TestARedactionDropsSealedReasoningAndTheAgentGoesOnOnEveryServer(t *testing.T) {
	const secret = "hollowpine31"
	script := modeltest.Play(use("write", `{"file_path":"d.txt","contents":"Four"}`), say(wholeAnswer))

	forEachProfile(t, script, func(t *testing.T, f tree, _ modeltest.Profile) {
		id := f.start(agentSpec(), `"Write a file. The password is `+secret+`."`)
		f.awaitApproval(id, "a#2")
		f.redact(secret)
		for _, entry := range f.export(id).Entries {
			for _, sealed := range []string{"signature", "encrypted"} {
				if strings.Contains(entry.Payload.Body, sealed) {
					t.Errorf("got the entry %s, want no %s reasoning", entry.Payload.Body, sealed)
				}
			}
		}
		f.decide(id, "a#2", api.Decision{Approve: true})
		f.expect(f.finish(id), "final_state", wholeAnswer, "error", "null")
		f.wantSound(id)
	})
}
