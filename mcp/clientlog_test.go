package mcp

import (
	"fmt"
	"testing"

	"mimir/engine/op"
)

func TestAnErrorIsRecordedOnItsOwnCallAfterOlderCallsAreDropped(t *testing.T) {
	var log clientLog
	var ends []func(error)
	for i := range maxCallsPerClient + 1 {
		ends = append(ends, log.beginCall(nil, op.ViaHTTP, op.Origin{Client: "agent"}, fmt.Sprint("call ", i)))
	}
	ends[0](op.Errorf("DROPPED", "this call is no longer in the log"))
	ends[2](op.Errorf("FAILED", "this call is"))

	var ended []string
	for _, call := range log.list()[0].Calls {
		if !call.Open {
			ended = append(ended, call.Operation+" "+call.Code)
		}
	}
	if got, want := fmt.Sprint(ended), "[call 2 FAILED]"; got != want {
		t.Errorf("got the ended calls %s, want %s", got, want)
	}
}

func TestAConnectedClientIsListedFirstAndNeverDropped(t *testing.T) {
	var log clientLog
	log.connect(op.Origin{Client: "connected"})
	for i := range 2 * maxDisconnectedClients {
		_, disconnect := log.connect(op.Origin{Client: fmt.Sprint(i)})
		disconnect()
	}

	clients := log.list()
	if got, want := len(clients), 1+maxDisconnectedClients; got != want {
		t.Errorf("got %d clients, want %d", got, want)
	}
	if got := clients[0].Name; got != "connected" {
		t.Errorf("got %q first, want the connected client", got)
	}
}
