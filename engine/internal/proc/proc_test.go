package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAChildGetsOnlyTheEnvironmentThatItIsGiven(t *testing.T) {
	t.Setenv("MIMIR_API_KEY", "secret")
	got, err := Output(t.Context(), Spec{Command: Shell(`echo "key=$MIMIR_API_KEY"`)})
	if want := "key=\n"; got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestAFailureComesWithItsOutput(t *testing.T) {
	got, err := Output(t.Context(), Spec{Command: Shell("echo half; exit 3")})
	if got != "half\n" {
		t.Errorf("got the output %q, want half", got)
	}
	if err == nil || !strings.Contains(err.Error(), "3") {
		t.Errorf("got the error %v, want the exit status 3", err)
	}
}

func TestEveryWayOfEndingAChildEndsWhatItStarted(t *testing.T) {
	for name, c := range map[string]struct {
		line       string
		supervised bool
		end        func(*Process)
	}{
		"a kill":                       {line: "sleep 600 & echo; wait", end: (*Process).Kill},
		"a kill after its own exit":    {line: "sleep 600 & echo", supervised: true, end: (*Process).Kill},
		"the death of Mimir":           {line: "sleep 600 & echo; wait", supervised: true, end: (*Process).closeTether},
		"its exit, with a daemon left": {line: "(set -m; sleep 600 &); echo", supervised: true, end: func(*Process) {}},
	} {
		t.Run(name, func(t *testing.T) {
			output, childsEnd, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer output.Close()
			spec := Spec{Command: Shell(c.line), Env: os.Environ(), Stdout: childsEnd, Supervised: c.supervised}
			process, err := Start(spec)
			if err != nil {
				t.Fatal(err)
			}
			defer process.Kill()
			_ = childsEnd.Close()
			_ = output.SetReadDeadline(time.Now().Add(time.Minute))
			if _, err := output.Read(make([]byte, 1)); err != nil {
				t.Fatalf("got %v, want the sign that sleep has started", err)
			}

			c.end(process)
			if _, err := io.ReadAll(output); err != nil {
				t.Errorf("got %v, want the pipe closed by every process that held it", err)
			}
		})
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := Run(ctx, Spec{Command: []string{"sleep", "600"}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want %v", err, context.DeadlineExceeded)
	}
}
