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
	"mimir/engine/op"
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
	p.pace = pace{up: time.Hour, down: 10 * time.Millisecond}
	var watching sync.WaitGroup
	watching.Go(func() { p.Watch(tb.Context()) })
	tb.Cleanup(func() { watching.Wait(); p.Close() })
	_, _ = p.Models(tb.Context())
	return p
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for tick, deadline := time.Tick(time.Millisecond), time.Now().Add(20*time.Second); !holds(); <-tick {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func (p *Pool) waiting() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lines {
		count += len(l.waiters)
	}
	return count
}

func TestCallsGoToTheLeastLoadedThatHasTheModelAndTheRestQueue(t *testing.T) {
	hold := make(chan struct{})
	script := always(modeltest.Reply{Text: []string{"a"}, Hold: hold})
	small, large, other := modeltest.Start(t, script), modeltest.Start(t, script), modeltest.Start(t, script)
	other.SetModels("another")
	p := poolAt(t, Config{URL: small.URL, Concurrency: 2}, Config{URL: large.URL + "/openai", Concurrency: 6}, Config{URL: other.URL}, Config{URL: modeltest.DeadURL(t)})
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
	if _, err := p.Chat(t.Context(), Request{Model: "absent"}, unobserved); !op.HasCode(err, api.CodeNoModel) || len(other.Calls()) > 0 || len(small.Calls())+len(large.Calls()) != 11 {
		t.Errorf("%v, and %d calls went where their model is not", err, len(other.Calls()))
	}
	if status := p.Status(); status.Model != modeltest.Model || status.Problem != nil || p.Servers()[3].Problem == nil || len(p.lines) > 0 {
		t.Errorf("%+v, with %d runs in line", status, len(p.lines))
	}
}

func TestACallFailsOverAndItsEndpointReturns(t *testing.T) {
	for name, fault := range map[string]modeltest.Reply{
		"broken": {Text: []string{"half"}, Broken: true}, "5xx": {Status: http.StatusBadGateway}, "429": {Status: http.StatusTooManyRequests}, "key": {Status: http.StatusUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			var mended atomic.Bool
			flaky := modeltest.Start(t, func(context.Context, modeltest.Call) modeltest.Reply {
				if mended.Load() {
					return modeltest.Say("back")
				}
				return fault
			})
			p := poolAt(t, Config{URL: flaky.URL}, Config{URL: modeltest.Start(t, always(modeltest.Say("two words"))).URL, Prices: map[string]Price{anyModel: {1, 1}, "scripted": {1e6, 2e6}}})
			if reply, err := p.Chat(t.Context(), hello, unobserved); err != nil || reply.Answer != "two words" || reply.Where != "b" || reply.Cost != 7 || p.Servers()[0].Failures != 1 {
				t.Fatalf("%+v, %v", reply, err)
			}
			mended.Store(true)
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
		if !op.HasCode(err, api.CodeProvider) || len(server.Calls()) != want {
			t.Errorf("%d: %v after %d calls", status, err, len(server.Calls()))
		}
	}
	_, err := poolAt(t, Config{URL: modeltest.DeadURL(t)}, Config{URL: modeltest.DeadURL(t)}).Chat(t.Context(), hello, unobserved)
	if !op.HasCode(err, api.CodeUnreachable) || !strings.Contains(err.Error(), "b: no model server answers") {
		t.Error(err)
	}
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
	if strings.Join(order, "") != "LsLsLsL" {
		t.Error(order)
	}
}

func TestEmbeddingsGoOnlyWhereTheModelIsExpected(t *testing.T) {
	hosted, local := modeltest.Start(t, nil), modeltest.Start(t, nil)
	local.SetEmbedder(func(context.Context, string, string) ([]float32, int) { return []float32{1}, 0 })
	vectors, err := poolAt(t, Config{URL: hosted.URL + "/openai"}, Config{URL: local.URL}).Embed(t.Context(), "embed", []string{"private"})
	if fmt.Sprint(vectors) != "[[1]]" || len(hosted.Embedded()) > 0 {
		t.Error(vectors, err, hosted.Embedded())
	}
}

func TestACallLeavesAnEndpointThatIsFoundGoneAndAThrottleIsNotHidden(t *testing.T) {
	frozen := modeltest.Start(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply { <-ctx.Done(); return modeltest.Reply{} })
	busy := modeltest.Start(t, always(modeltest.Reply{Status: http.StatusTooManyRequests}))
	p := poolAt(t, Config{URL: frozen.URL}, Config{URL: busy.URL}, Config{URL: modeltest.DeadURL(t), Models: []string{"scripted"}})
	failed := make(chan error)
	go func() { _, err := p.Chat(t.Context(), hello, unobserved); failed <- err }()
	eventually(t, func() bool { return len(frozen.Calls()) == 1 })
	frozen.StopListening() // the call's own connection stays open
	p.members[0].Server.(*Endpoint).transport.CloseIdleConnections()
	_, _ = p.Models(t.Context())
	if err := <-failed; !op.HasCode(err, api.CodeRateLimited) {
		t.Error(err)
	}
}
