package codex

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/net/websocket"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/proc"
)

const daemonTimeout = 10 * time.Second

// daemon is a connection to the daemon that Codex's terminals share. It speaks JSON-RPC over a WebSocket.
type daemon struct {
	*websocket.Conn
	lastID int
}

func dialDaemon(ctx context.Context, agent host.Running) (*daemon, error) {
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	// This is a link, since a socket's own path has to be short.
	socket, err := filepath.EvalSymlinks(filepath.Join(homeOf(agent.Environment), "app-server-control",
		"app-server-control.sock"))
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)                                           // it fails only once closed
	config, _ := websocket.NewConfig("ws://localhost/", "http://localhost/") // both are valid
	ws, err := websocket.NewClient(config, conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}

	d := &daemon{Conn: ws}
	hello := json.RawMessage(`{"clientInfo":{"name":"mimir","version":"1"},"capabilities":{"experimentalApi":true}}`)
	if err := d.call("initialize", hello, &struct{}{}); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// call sends a request, and skips the daemon's notifications until its reply comes.
func (d *daemon) call(method string, params, result any) error {
	d.lastID++
	request := struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params any    `json:"params"`
	}{ID: d.lastID, Method: method, Params: params}
	if err := websocket.JSON.Send(d.Conn, request); err != nil {
		return err
	}
	for {
		var reply struct {
			Method string
			Result json.RawMessage
			Error  *struct{ Message string }
		}
		switch err := websocket.JSON.Receive(d.Conn, &reply); {
		case err != nil:
			return err
		case reply.Error != nil:
			return errors.New(reply.Error.Message)
		case reply.Method == "":
			return json.Unmarshal(reply.Result, result)
		}
	}
}

// aboutThread is the parameters of the calls that Mimir makes. Codex calls a session a thread.
type aboutThread struct {
	Thread string `json:"threadId"`
	Turn   string `json:"turnId,omitempty"`
	Limit  int    `json:"limit,omitempty"`

	// These are for the queue of messages.
	Input     []input `json:"input,omitempty"`
	MessageID string  `json:"clientUserMessageId,omitempty"`
	Queued    string  `json:"queuedSubmissionId,omitempty"`
}

type input struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type turn struct {
	ID    string
	Error struct{ Message string }
}

func (d *daemon) latestTurn(session string) (turn, error) {
	var turns struct{ Data []turn }
	if err := d.call("thread/turns/list", aboutThread{Thread: session, Limit: 1}, &turns); err != nil {
		return turn{}, err
	}
	if len(turns.Data) == 0 {
		return turn{}, errors.New("it has had no turn")
	}
	return turns.Data[0], nil
}

// Probe implements host.Probed. No hook of Codex's reports a failure, or an answer in its own prompt.
func (Host) Probe(ctx context.Context, agent host.Running) (_ host.Report, isKnown bool) {
	d, err := dialDaemon(ctx, agent)
	if err != nil {
		return host.Report{}, false
	}
	defer d.Close()
	var read struct {
		Thread struct {
			Status struct {
				Type        string
				ActiveFlags []string
			}
		}
	}
	if d.call("thread/read", aboutThread{Thread: agent.Session}, &read) != nil {
		return host.Report{}, false
	}

	status := read.Thread.Status
	switch {
	case slices.Contains(status.ActiveFlags, "waitingOnApproval"),
		slices.Contains(status.ActiveFlags, "waitingOnUserInput"):
		return host.Report{Activity: api.ActivityBlocked}, true
	case status.Type == "active":
		return host.Report{Activity: api.ActivityWorking}, true
	case status.Type == "systemError":
		failed, _ := d.latestTurn(agent.Session) // it has failed, whether or not it says why
		return host.Report{Activity: api.ActivityFailed, Text: messageOf(failed.Error.Message)}, true
	}
	return host.Report{Activity: api.ActivityYourTurn}, status.Type == "idle"
}

// messageOf returns the words of an error, which Codex passes on as the model's server sent it.
func messageOf(text string) string {
	var body struct{ Error struct{ Message string } }
	if json.Unmarshal([]byte(text), &body) == nil && body.Error.Message != "" {
		return body.Error.Message
	}
	return text
}

// hasNoDaemon is true of a terminal that runs its session, and its hooks, by itself.
func hasNoDaemon(agent host.Running) bool {
	return slices.Contains(proc.CommandOf(agent.PID), "--no-daemon")
}

// Send implements host.Remote. Codex takes the message once its turn is over.
func (Host) Send(ctx context.Context, agent host.Running, message string) error {
	if hasNoDaemon(agent) {
		return host.ErrOnlyKeys
	}
	if err := enqueue(ctx, agent, message); err != nil {
		return fmt.Errorf("the daemon of Codex did not take the message (%w); type it in its own window", err)
	}
	return nil
}

func enqueue(ctx context.Context, agent host.Running, message string) error {
	d, err := dialDaemon(ctx, agent)
	if err != nil {
		return err
	}
	defer d.Close()
	request := aboutThread{Thread: agent.Session, MessageID: rand.Text(), Input: []input{{Type: "text", Text: message}}}
	var added struct{ QueuedSubmission struct{ ID string } }
	if err := d.call("thread/queue/add", request, &added); err != nil {
		return err
	}

	// After an interruption the queue stands still until it is started. At any other time this is refused, since the
	// message has begun its turn or waits for the current one.
	_ = d.call("thread/queue/start", aboutThread{Thread: agent.Session, Queued: added.QueuedSubmission.ID}, &struct{}{})
	return nil
}

// Interrupt implements host.Remote.
func (Host) Interrupt(ctx context.Context, agent host.Running) error {
	if hasNoDaemon(agent) {
		return host.ErrOnlyKeys
	}
	if err := interrupt(ctx, agent); err != nil {
		return fmt.Errorf("the daemon of Codex did not stop the turn (%w); press Escape in its own window", err)
	}
	return nil
}

func interrupt(ctx context.Context, agent host.Running) error {
	d, err := dialDaemon(ctx, agent)
	if err != nil {
		return err
	}
	defer d.Close()
	running, err := d.latestTurn(agent.Session)
	if err != nil {
		return err
	}
	return d.call("turn/interrupt", aboutThread{Thread: agent.Session, Turn: running.ID}, &struct{}{})
}
