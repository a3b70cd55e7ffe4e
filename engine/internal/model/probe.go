package model

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// probeCallTimeout leaves time for a model to load, and to reason.
const probeCallTimeout = 5 * time.Minute

// Probe makes five small calls to a model, and reports what works. It stops if even plain text does not.
func (p *Pool) Probe(ctx context.Context, model string) (results []api.ProbeResult) {
	checks := []struct {
		feature string
		try     func(*prober, context.Context) error
	}{
		{feature: "Streaming", try: (*prober).tryStreaming},
		{feature: "JSON", try: (*prober).tryJSON},
		{feature: "Schema", try: (*prober).trySchema},
		{feature: "Tool call", try: (*prober).tryToolCall},
	}
	for _, check := range checks {
		prober := &prober{pool: p, model: model}
		err := check.try(prober, ctx)
		result := api.ProbeResult{Feature: check.feature, Caveat: prober.caveat}
		if err != nil {
			result.Problem = err.Error()
		}
		results = append(results, result)
		if err != nil && len(results) == 1 {
			break
		}
	}
	return results
}

// prober tries one feature.
type prober struct {
	pool   *Pool
	model  string
	caveat string
	// streamed says that some of a reply was seen before its end.
	streamed bool
}

func (p *prober) ask(ctx context.Context, request Request) (Reply, error) {
	request.Run = "probe"
	request.Step = rand.Text()
	request.Model = p.model
	request.Timeout = probeCallTimeout
	updates := 0
	reply, err := p.pool.Chat(ctx, request, func(phase api.StepStatus, _ Reply) {
		if phase == api.StepStreaming {
			updates++
		}
	})
	p.streamed = updates > 1
	p.caveat = cmp.Or(reply.Adapted, p.caveat)
	return reply, err
}

func (p *prober) tryStreaming(ctx context.Context) error {
	_, err := p.ask(ctx, Request{Prompt: "Count from one to five, in words."})
	if err == nil && !p.streamed {
		p.caveat = "the reply came all at once"
	}
	return err
}

const cityPrompt = `Give a JSON object whose member "city" is the capital of France.`

func (p *prober) tryJSON(ctx context.Context) error {
	reply, err := p.ask(ctx, Request{Prompt: cityPrompt, JSON: true})
	if err == nil && len(Objects(reply.Answer)) == 0 {
		return errUnexpected("a JSON object", reply)
	}
	return err
}

func (p *prober) trySchema(ctx context.Context) error {
	type answer struct {
		City string `json:"city"`
	}
	reply, err := p.ask(ctx, Request{Prompt: cityPrompt, JSON: true, Schema: jsonval.Encode(op.SchemaFor[answer]())})
	if err != nil {
		return err
	}
	var got answer
	if objects := Objects(reply.Answer); len(objects) == 0 || json.Unmarshal(objects[0], &got) != nil || got.City == "" {
		return errUnexpected("an object that fits the schema", reply)
	}
	return nil
}

func (p *prober) tryToolCall(ctx context.Context) error {
	const temperature = "17"
	tool := Tool{Name: "get_weather", Description: "Get the temperature in a city.", Schema: op.SchemaFor[struct {
		City string `json:"city"`
	}]()}
	request := Request{Prompt: "What is the temperature in Paris? Use the tool, then tell me.", Tools: []Tool{tool}}
	reply, err := p.ask(ctx, request)
	if err != nil {
		return err
	}
	turn := Turn{Role: Assistant, Text: reply.Answer, Calls: reply.Calls, Carryover: reply.Carryover}
	if turn.Calls == nil {
		turn.Calls, _ = Recover(reply.Answer, request.Tools) // a malformed call is no call
		turn.Text = ""
		p.caveat = "the model writes its calls as text"
	}
	if turn.Calls == nil {
		return errUnexpected("a call of the tool", reply)
	}
	request.Turns = []Turn{turn}
	for i := range turn.Calls {
		id := cmp.Or(reply.Carryover.Call(i).ID, ShortCallID(fmt.Sprint(i)))
		turn.Calls[i].ID = id
		request.Turns = append(request.Turns, Turn{Role: Result, Text: temperature + " degrees", Tool: tool.Name, CallID: id})
	}
	reply, err = p.ask(ctx, request)
	if err == nil && !strings.Contains(reply.Answer, temperature) {
		return errUnexpected("the tool's result in its answer", reply)
	}
	return err
}

func errUnexpected(wanted string, reply Reply) error {
	return fmt.Errorf("the model should have given %s, and said %q; try a larger model",
		wanted, textual.Shorten(reply.Answer, 80))
}
