package sandbox

import (
	"cmp"
	_ "embed" // for the prelude
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"modernc.org/quickjs"

	"mimir/engine/jsonval"
)

const (
	childVariable = "MIMIR_SANDBOX"
	// processBytes backs up the interpreter's own limit, and holds the compiler too.
	processBytes = 768 << 20
	stackBytes   = 128 << 20
	// firstLine is where a script starts in a stack trace. All before is the prelude's.
	firstLine = 1000
)

//go:embed prelude.js
var prelude string

// ServeIfChild never returns in a process that a Sandbox started. Call it first in main, and in TestMain.
func ServeIfChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	// Where the system refuses this limit, as macOS does, the parent still watches the memory.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: processBytes, Max: processBytes})
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	debug.SetMaxStack(stackBytes)
	requests := make(chan message)
	go readRequests(requests)
	for m := range requests {
		if m.Kind == compileMessage {
			sendToParent(translate(m.Text))
		} else {
			sendToParent(interpret(m, requests))
		}
	}
}

// readRequests goes on reading while a script runs, so that the child ends with its parent.
func readRequests(requests chan<- message) {
	decoder := json.NewDecoder(os.Stdin)
	for {
		var request message
		if decoder.Decode(&request) != nil {
			os.Exit(0)
		}
		requests <- request
	}
}

func sendToParent(m message) {
	m.CPU = ownCPU()
	_, _ = os.Stdout.Write(append(jsonval.Encode(m), '\n')) // with the parent gone, the reader exits
}

// interpreter is the child's side of one script.
type interpreter struct {
	vm *quickjs.VM
	// openCalls counts the script's calls that have had no reply.
	openCalls int
	// end is the script's result or its failure, once it has one.
	end message
}

// interpret runs a script to its end, and returns the message that says how it ended.
func interpret(job message, replies <-chan message) message {
	vm, err := quickjs.NewVM()
	if err != nil {
		return thrown(err)
	}
	defer vm.Close()
	in := &interpreter{vm: vm}
	if err := in.load(job); err != nil {
		return thrown(err)
	}
	for {
		if err := in.runUntilIdle(); err != nil {
			return thrown(err)
		}
		// A call that nothing awaits is still seen through.
		if in.end.Kind == faultMessage || (in.end.Kind == doneMessage && in.openCalls == 0) {
			return in.end
		}
		if in.openCalls == 0 {
			return message{Kind: faultMessage, Text: "the script awaits a promise that nothing will settle"}
		}
		sendToParent(message{Kind: idleMessage})
		if _, err := vm.Call("__settle", string(jsonval.Encode(<-replies))); err != nil {
			return thrown(err)
		}
		in.openCalls--
	}
}

// load sets the limits, and evaluates the prelude and then the script.
func (in *interpreter) load(job message) error {
	in.vm.SetMemoryLimit(memoryBytes)
	in.vm.SetModuleLoader(func(*quickjs.VM, string) (string, error) { return "", errors.New(noImports) }, nil)
	if err := in.vm.RegisterHostFunc("__send", in.receive); err != nil {
		return err
	}
	input := cmp.Or(string(job.Value), "null")
	start := fmt.Sprintf("(%s)(%s, %s, %s)", prelude,
		jsonval.Encode(job.Names), jsonval.Encode(job.Objects), jsonval.Encode(input))
	if _, err := in.vm.Eval(start, quickjs.EvalGlobal); err != nil {
		return err
	}
	_, err := in.vm.Eval(strings.Repeat("\n", firstLine-1)+job.Text, quickjs.EvalGlobal)
	return err
}

// receive takes a message from the prelude. It passes calls and output on to the parent.
func (in *interpreter) receive(arguments []any) (any, error) {
	text := fmt.Sprint(arguments...)
	if len(text) > argumentBytes {
		return nil, errors.New("a call, a result or a line of output is over 4 MiB")
	}
	var m message
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return nil, err
	}
	switch {
	case m.Kind == callMessage:
		in.openCalls++
		sendToParent(m)
	case m.Kind == logMessage:
		sendToParent(m)
	case in.end.Kind != faultMessage: // the first failure stands
		in.end = m
	}
	return nil, nil
}

// runUntilIdle runs the script until all that is left of it waits for calls.
func (in *interpreter) runUntilIdle() error {
	for {
		jobs, err := in.vm.ExecutePendingJobs()
		if err != nil {
			return err
		}
		if jobs <= 0 {
			break
		}
	}
	if in.openCalls > 0 {
		return nil
	}
	_, err := in.vm.Call("__finish")
	return err
}

func thrown(err error) message {
	m := message{Kind: faultMessage, Text: err.Error()}
	if exception, ok := errors.AsType[*quickjs.Error](err); ok {
		m.Stack = exception.Stack
	}
	return m
}

// ownCPU returns how long this process has computed.
func ownCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a wrong argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
