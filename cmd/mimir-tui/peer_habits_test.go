package main

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func TestThePeersFlagsWithoutMcpSayWhatToDo(t *testing.T) {
	u := newUser(t, echo)
	for _, args := range [][]string{
		{"--direct", "--base-url", u.model.URL},
		{"--direct"},
		{"--model", "m", "--ephemeral"},
		{"--connect-timeout-ms=5"},
		{"--direct", "mcp"},
		{"--direct", "--api-key", "swordfish"},
	} {
		u.wantUsageError("put `mcp` before", args...)
	}
	if got := u.run("--direct", "--api-key", "swordfish").stderr; strings.Contains(got, "swordfish") {
		t.Errorf("got %q, want no key in it", got)
	}
	u.wantUsageError("unknown command", "rnu", "--dry-run")
}

func TestALengthPrefixedMessageIsAnsweredWithWhatToDo(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("restart")
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", u.status().Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(u.timeout))
	const request = `{"jsonrpc":"2.0","id":7,"method":"tools/list"}`
	_, _ = conn.Write(binary.BigEndian.AppendUint32(nil, uint32(len(request))))
	_, _ = conn.Write([]byte(request))
	frame, err := io.ReadAll(conn)
	mustSucceed(t, err)
	if len(frame) < 4 {
		t.Fatalf("got %q, want a frame and then the end", frame)
	}
	if got := int(binary.BigEndian.Uint32(frame)); got != len(frame)-4 {
		t.Errorf("the frame's length is %d, want %d", got, len(frame)-4)
	}
	if !containsInOrder(string(frame), `"id":7`, "one line", "mimir-tui mcp") {
		t.Errorf("got %q, want the request's id and the fix", frame)
	}
}
