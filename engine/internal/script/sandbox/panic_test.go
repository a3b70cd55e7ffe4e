package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"mimir/engine/api"
)

type panickingHost struct{}

func (panickingHost) Log(api.LogLine) {}

func (panickingHost) Call(string, json.RawMessage, int) func(context.Context) (json.RawMessage, error) {
	return func(context.Context) (json.RawMessage, error) { panic("out of range") }
}

func TestACallThatPanicsFailsOnlyItsScript(t *testing.T) {
	var s Sandbox
	defer s.Close()
	program, err := s.Compile(t.Context(), "return await Mimir.todo({})", Library{Names: []string{"todo"}})
	if err != nil {
		t.Fatal(err)
	}
	var logged strings.Builder
	job := Job{Log: slog.New(slog.NewTextHandler(&logged, nil))}
	_, err = s.Run(t.Context(), program, job, panickingHost{})
	if want := "hit a bug in Mimir (out of range)"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got the error %v, want %q in it", err, want)
	}
	if !strings.Contains(logged.String(), "panickingHost") {
		t.Errorf("got the log %q, want the stack in it", &logged)
	}
}
