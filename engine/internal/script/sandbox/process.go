package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/jsonval"
)

// message is a line of JSON between the parent and the child.
type message struct {
	Kind    messageKind     `json:"kind"`
	ID      int             `json:"id,omitempty"` // of a call
	Text    string          `json:"text,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	Names   []string        `json:"names,omitempty"`
	Objects []string        `json:"objects,omitempty"`
	// Source and SourceMap come with a translation.
	Source    string `json:"source,omitempty"`
	SourceMap string `json:"source_map,omitempty"`
	Failed    bool   `json:"failed,omitempty"`
	Code      string `json:"code,omitempty"`
	Stack     string `json:"stack,omitempty"`
	Line      int    `json:"line,omitempty"`
	// CPU is how long the child has computed since it started.
	CPU time.Duration `json:"cpu,omitempty"`
}

type messageKind string

// The parent sends the first three. The child ends its turn with one of the last three.
const (
	compileMessage messageKind = "compile"
	runMessage     messageKind = "run"
	replyMessage   messageKind = "reply"
	logMessage     messageKind = "log"
	callMessage    messageKind = "call"
	idleMessage    messageKind = "rest"
	doneMessage    messageKind = "done"
	faultMessage   messageKind = "fault"
)

const (
	// Escapes can make a message several times as long as its text.
	maxMessageBytes = 8 * argumentBytes
	// usagePoll is how often a child that is computing is held against its limits.
	usagePoll = 100 * time.Millisecond
	niceness  = 10
)

// child is a process that runs one script at a time, each in a fresh interpreter.
type child struct {
	process *proc.Process
	// in and output are Mimir's ends of the child's stdin and stdout, and out reads the lines of output.
	in, output *os.File
	out        *bufio.Scanner
	// allowed is how much CPU time it may take for its script.
	allowed time.Duration
	// cpu is its CPU time as it last reported it, and cpuBefore what that was when the script began.
	cpu, cpuBefore time.Duration
	// maxBytes bounds its resident memory. macOS lets no process set such a limit for itself.
	maxBytes int64
	clean    bool // nothing is left of its script
	expiry   *time.Timer
}

func startChild() (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()

	process, err := proc.Start(proc.Spec{
		Command: []string{self}, Env: []string{childVariable + "=1"}, Dir: "/", Stdin: stdin, Stdout: stdout,
	})
	if err != nil {
		return nil, errors.Join(err, in.Close(), output.Close())
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, process.PID(), niceness) // its limits hold without this
	c := &child{process: process, in: in, output: output, out: bufio.NewScanner(output), maxBytes: processBytes}
	c.out.Buffer(nil, maxMessageBytes)
	return c, nil
}

func (c *child) kill() {
	c.process.Kill()
	_ = c.in.Close() // nothing is buffered in either
	_ = c.output.Close()
}

var errMemory = fault(api.CodeScriptLimit, 0,
	"the script took more memory than it may, or is nested too deeply; work on less at a time")

// exchange sends a message, and hands on what the child says until its turn ends.
func (c *child) exchange(ctx context.Context, m message, handle func(message) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		cancel(c.watch(ctx))
	}()
	defer func() {
		cancel(nil)
		<-watched
	}()
	stopKilling := context.AfterFunc(ctx, c.process.Kill) // some built-ins heed no other request
	defer stopKilling()
	_, _ = c.in.Write(append(jsonval.Encode(m), '\n')) // a child that has died says nothing more
	for c.out.Scan() {
		var received message
		if err := json.Unmarshal(c.out.Bytes(), &received); err != nil {
			break
		}
		c.cpu = received.CPU
		if err := c.checkUsage(proc.Usage{CPU: received.CPU}); err != nil {
			return err
		}
		if err := handle(received); err != nil {
			return err
		}
		if received.Kind != logMessage && received.Kind != callMessage && stopKilling() {
			return nil
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errMemory
}

// watch returns the limit that the child has passed, or nil once ctx is done.
// It counts CPU time, so that a script is not blamed for a busy machine.
func (c *child) watch(ctx context.Context) error {
	ticker := time.NewTicker(usagePoll)
	defer ticker.Stop()
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		used, err := c.process.Usage(ctx)
		if err != nil { // where the system does not tell, the clock has to do
			used = proc.Usage{CPU: c.cpuBefore + time.Since(began)}
		}
		if err := c.checkUsage(used); err != nil {
			return err
		}
	}
}

func (c *child) checkUsage(used proc.Usage) error {
	switch {
	case used.ResidentBytes > c.maxBytes:
		return errMemory
	case used.CPU-c.cpuBefore > c.allowed:
		return fault(api.CodeScriptLimit, 0, "the script computed for over %s, which is the limit; "+
			"look for a loop that never ends, or a regular expression that backtracks", c.allowed)
	}
	return nil
}
