package format

import (
	"fmt"

	"mimir/engine/api"
)

// ServerHealth gives a server's problem, or else its load.
func ServerHealth(server api.Server) string {
	switch {
	case server.Problem != nil:
		return server.Problem.Message
	case !server.Checked:
		return "not checked yet"
	}
	return fmt.Sprintf("%d of %d busy", server.Load, server.Concurrency)
}

// Speed formats a rate of tokens, or returns "" if none was measured.
func Speed(t api.Traffic) string {
	if t.TokensPerSecond == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f tok/s", t.TokensPerSecond)
}

// Traffic summarizes the calls to a server or a worker.
func Traffic(t api.Traffic) string {
	failures := ""
	if t.Failures > 0 {
		failures = fmt.Sprint(t.Failures, " failed")
	}
	return Join(Count(t.Calls, "call"), failures, Amount(t.Tokens)+" tokens", Speed(t), Cost(t.Cost))
}
