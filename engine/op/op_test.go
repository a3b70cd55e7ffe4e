package op_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"mimir/engine/op"
)

type arguments struct {
	Name  string          `json:"name"`
	Count int             `json:"count,omitempty"`
	On    bool            `json:"on,omitempty"`
	Spec  op.Object       `json:"spec,omitzero"`
	Any   json.RawMessage `json:"any,omitempty"`
}

var echo = op.Op[arguments, arguments]{Name: "echo", Role: op.Operator}

func registry() *op.Registry {
	r := op.NewRegistry(slog.New(slog.DiscardHandler))
	op.Handle(r, echo, func(_ context.Context, _ op.Origin, in arguments) (arguments, error) {
		if in.Name == "panic" {
			panic("bug")
		}
		return in, nil
	})
	return r
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	entry := registry().For(op.Operator)[0]
	for sent, want := range map[string]string{
		`{"name":"a","count":"3","on":"true"}`: `{"name":"a","count":3,"on":true}`,
		`{"name":"a","count":3.0,"on":null}`:   `{"name":"a","count":3}`,
		`{"name":"a","spec":"{\"x\":1}"}`:      `{"name":"a","spec":{"x":1}}`,
		`{"name":"7","any":"7","other":1}`:     `{"name":"7","any":"7"}`,
		`{}`:                                   `argument "name" is required`,
		`{"name":"a","count":"many"}`:          `argument "count" must be a whole number`,
		`[1]`:                                  `must be an object`,
	} {
		out, err := entry.Invoke(t.Context(), op.Origin{Role: op.Operator}, json.RawMessage(sent))
		got, _ := json.Marshal(out)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", sent, got, want)
		}
	}
}

func TestAnAgentNeitherSeesNorReachesAnOperatorsOperation(t *testing.T) {
	r := registry()
	if len(r.For(op.Agent)) != 0 {
		t.Error("it is listed")
	}
	if _, err := echo.Call(t.Context(), r.As(op.Origin{Role: op.Agent}), arguments{}); !op.HasCode(err, op.CodeForbidden) {
		t.Errorf("got %v", err)
	}
}

func TestAPanicIsAnError(t *testing.T) {
	_, err := echo.Call(t.Context(), registry().As(op.Origin{Role: op.Operator}), arguments{Name: "panic"})
	if !op.HasCode(err, op.CodeInternal) {
		t.Errorf("got %v", err)
	}
}

func TestTheFeedCoalescesAndStartsAWatcherAfresh(t *testing.T) {
	var feed op.Feed
	topics, seen := feed.Wait(t.Context(), 12345)
	if !slices.Equal(topics, op.Topics()) {
		t.Errorf("a revision of another process gave %v", topics)
	}
	feed.Publish(op.TopicRuns)
	feed.Publish(op.TopicRuns)
	topics, _ = feed.Wait(t.Context(), seen)
	if !slices.Equal(topics, []op.Topic{op.TopicRuns}) {
		t.Errorf("got %v", topics)
	}
}
