package model

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

func poolAt(tb testing.TB, configs ...Config) *Pool {
	tb.Helper()
	for i := range configs {
		configs[i].Name = string(rune('a' + i))
	}
	p, err := NewPool(configs, func() {})
	if err != nil {
		tb.Fatal(err)
	}
	p.probeIntervals = probeIntervals{healthy: time.Hour, unhealthy: 10 * time.Millisecond}
	var watching sync.WaitGroup
	watching.Go(func() { p.Watch(tb.Context()) })
	tb.Cleanup(func() {
		watching.Wait()
		p.Close()
	})
	_, _ = p.Models(tb.Context())
	return p
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	tick := time.Tick(time.Millisecond)
	deadline := time.Now().Add(20 * time.Second)
	for !holds() {
		<-tick
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func (p *Pool) waiting() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, queue := range p.queues {
		count += len(queue.waiters)
	}
	return count
}

func TestCallsGoToTheLeastLoadedThatHasTheModelAndTheRestQueue(t *testing.T) {
	hold := make(chan struct{})
	script := always(modeltest.Reply{Text: []string{"a"}, Hold: hold})
	small := modeltest.Start(t, script)
	large := modeltest.Start(t, script)
	other := modeltest.Start(t, script)
	other.SetModels("another")
	p := poolAt(t,
		Config{URL: small.URL, Concurrency: 2},
		Config{URL: large.URL + "/openai", Concurrency: 6},
		Config{URL: other.URL},
		Config{URL: modeltest.DeadURL(t)},
	)
	var calls sync.WaitGroup
	for _, step := range []struct{ calls, small, large, waiting int }{{4, 1, 3, 0}, {7, 2, 6, 3}} {
		for range step.calls {
			calls.Go(func() { _, _ = p.Chat(t.Context(), hello, unobserved) })
		}
		eventually(t, func() bool {
			return len(small.Calls()) == step.small && len(large.Calls()) == step.large && p.waiting() == step.waiting
		})
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = p.Chat(cancelled, hello, unobserved)
	close(hold)
	calls.Wait()

	_, err := p.Chat(t.Context(), Request{Model: "absent"}, unobserved)
	wantError(t, err, api.CodeNoModel, "absent")
	wantEqual(t, "calls at the endpoint without the model", len(other.Calls()), 0)
	wantEqual(t, "calls at the endpoints with the model", len(small.Calls())+len(large.Calls()), 11)
	wantEqual(t, "the default model", p.Status().Model, modeltest.Model)
	wantEqual(t, "the pool's problem", p.Status().Problem, nil)
	wantEqual(t, "the dead endpoint has a problem", p.Servers()[3].Problem != nil, true)
	wantEqual(t, "queues left", len(p.queues), 0)
}

func TestACallFailsOverAndItsEndpointReturns(t *testing.T) {
	for name, fault := range map[string]modeltest.Reply{
		"broken": {Text: []string{"half"}, Broken: true},
		"5xx":    {Status: http.StatusBadGateway},
		"429":    {Status: http.StatusTooManyRequests},
		"key":    {Status: http.StatusUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			var hasRecovered atomic.Bool
			flaky := modeltest.Start(t, func(context.Context, modeltest.Call) modeltest.Reply {
				if hasRecovered.Load() {
					return modeltest.Say("back")
				}
				return fault
			})
			steady := modeltest.Start(t, always(modeltest.Say("two words")))
			prices := map[string]Price{"*": {Input: 1, Output: 1}, "scripted": {Input: 1e6, Output: 2e6}}
			p := poolAt(t, Config{URL: flaky.URL}, Config{URL: steady.URL, Prices: prices})

			reply, err := p.Chat(t.Context(), hello, unobserved)
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, "the answer", reply.Answer, "two words")
			wantEqual(t, "the endpoint that answered", reply.Where, "b")
			wantEqual(t, "the cost", reply.Cost, 7)
			wantEqual(t, "failures at the first endpoint", p.Servers()[0].Failures, 1)

			hasRecovered.Store(true)
			eventually(t, func() bool {
				reply, _ := p.Chat(t.Context(), hello, unobserved)
				return reply.Where == "a"
			})
		})
	}
}

func TestAFaultOfTheRequestIsNotPassedAroundAndEachEndpointIsTriedOnce(t *testing.T) {
	for status, want := range map[int]int{http.StatusBadRequest: 1, http.StatusInternalServerError: 2} {
		server := modeltest.Start(t, always(modeltest.Reply{Status: status}))
		_, err := poolAt(t, Config{URL: server.URL}, Config{URL: server.URL}).Chat(t.Context(), hello, unobserved)
		wantError(t, err, api.CodeProvider, fmt.Sprint(status))
		wantEqual(t, fmt.Sprint("calls after a ", status), len(server.Calls()), want)
	}

	dead := poolAt(t, Config{URL: modeltest.DeadURL(t)}, Config{URL: modeltest.DeadURL(t)})
	_, err := dead.Chat(t.Context(), hello, unobserved)
	wantError(t, err, api.CodeUnreachable, "b: no model server answers")
}

func TestAThousandCallsOfOneRunDoNotStarveAnother(t *testing.T) {
	proceed := make(chan struct{})
	server := modeltest.Start(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return modeltest.Say("a")
	})
	p := poolAt(t, Config{URL: server.URL, Concurrency: 1})
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for _, run := range []struct {
		name           string
		calls, waiting int
	}{{"L", 1000, 999}, {"s", 3, 1002}} {
		for range run.calls {
			calls.Go(func() {
				_, _ = p.Chat(ctx, Request{Run: run.name, Model: modeltest.Model, Prompt: run.name}, unobserved)
			})
		}
		eventually(t, func() bool { return p.waiting() == run.waiting })
	}
	for range 7 {
		proceed <- struct{}{}
	}
	cancel()
	calls.Wait()
	var order []string
	for _, call := range server.Calls()[:7] {
		order = append(order, call.Prompt)
	}
	wantEqual(t, "the order of the runs", strings.Join(order, ""), "LsLsLsL")
}

func TestEmbeddingsGoOnlyWhereTheModelIsExpected(t *testing.T) {
	hosted := modeltest.Start(t, nil)
	local := modeltest.Start(t, nil)
	local.SetEmbedder(func(context.Context, string, string) ([]float32, int) { return []float32{1}, 0 })
	p := poolAt(t, Config{URL: hosted.URL + "/openai"}, Config{URL: local.URL})
	vectors, err := p.Embed(t.Context(), "embed", []string{"private"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the vectors", fmt.Sprint(vectors), "[[1]]")
	wantEqual(t, "texts sent to the hosted endpoint", len(hosted.Embedded()), 0)
}

func TestACallLeavesAnUnreachableEndpointAndAThrottleIsNotHidden(t *testing.T) {
	frozen := modeltest.Start(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		<-ctx.Done()
		return modeltest.Reply{}
	})
	busy := modeltest.Start(t, always(modeltest.Reply{Status: http.StatusTooManyRequests}))
	p := poolAt(t,
		Config{URL: frozen.URL},
		Config{URL: busy.URL},
		Config{URL: modeltest.DeadURL(t), Models: []string{"scripted"}},
	)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := p.Chat(ctx, hello, unobserved)
		failed <- err
	}()
	eventually(t, func() bool { return len(frozen.Calls()) == 1 })
	frozen.StopListening() // the call's own connection stays open
	p.members[0].Server.(*Endpoint).transport.CloseIdleConnections()
	_, _ = p.Models(t.Context())
	wantError(t, <-failed, api.CodeRateLimited, "429")
}
