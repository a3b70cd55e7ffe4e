package code

import (
	"encoding/json"
	"testing"

	"mimir/engine/api"
)

func TestTextOfAResult(t *testing.T) {
	tests := []struct {
		result Result
		want   string
	}{
		{result: Result{Success: true}, want: "null"},
		{result: Result{Success: true, Value: json.RawMessage("7"), Stdout: "hi"}, want: "7"},
		{result: Result{ID: "x"}, want: `The script is still running. Call again with only execution_id "x".`},
		{
			result: Result{Status: string(api.ScriptFailed), Error: "boom", Stdout: "hi"},
			want:   "PCTX execution failed: boom\nConsole:\nhi",
		},
	}
	for _, test := range tests {
		if got := test.result.Text(); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
