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
	go func() { // reading goes on beside a script, so that it ends with its parent
		for in := json.NewDecoder(os.Stdin); ; {
			var m message
			if in.Decode(&m) != nil {
				os.Exit(0)
			}
			requests <- m
		}
	}()
	for m := range requests {
		if m.Kind == compileMessage {
			say(translate(m.Text))
		} else {
			say(interpret(m, requests))
		}
	}
}

func say(m message) {
	m.CPU = ownCPU()
	_, _ = os.Stdout.Write(append(jsonval.Encode(m), '\n')) // with the parent gone, the reader exits
}

// interpret runs a script to its end, and returns the message that says how that was.
func interpret(order message, replies <-chan message) (end message) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return thrown(err)
	}
	defer vm.Close()
	vm.SetMemoryLimit(memoryBytes)
	vm.SetModuleLoader(func(_ *quickjs.VM, _ string) (string, error) { return "", errors.New(noImports) }, nil)
	open := 0
	err = vm.RegisterHostFunc("__send", func(args []any) (_ any, err error) {
		var m message
		if text := fmt.Sprint(args...); len(text) > argumentBytes {
			return nil, errors.New("a call, a result or a line of output is over 4 MiB")
		} else if err := json.Unmarshal([]byte(text), &m); err != nil {
			return nil, err
		}
		if m.Kind == callMessage {
			open++
		}
		if m.Kind == callMessage || m.Kind == logMessage {
			say(m)
		} else if end.Kind != faultMessage {
			end = m
		}
		return nil, nil
	})
	if err == nil {
		_, err = vm.Eval(fmt.Sprintf("(%s)(%s, %s)", prelude, jsonval.Encode(order.Names), jsonval.Encode(cmp.Or(string(order.Value), "null"))), quickjs.EvalGlobal)
	}
	if err == nil {
		_, err = vm.Eval(strings.Repeat("\n", firstLine-1)+order.Text, quickjs.EvalGlobal)
	}
	for ; err == nil; open-- {
		for jobs := 1; jobs > 0 && err == nil; {
			jobs, err = vm.ExecutePendingJobs()
		}
		if err == nil && open == 0 {
			_, err = vm.Call("__finish")
		}
		switch {
		case err != nil:
			return thrown(err)
		case end.Kind == faultMessage, end.Kind == doneMessage && open == 0: // a call that nothing awaits is still seen through
			return end
		case open == 0:
			return message{Kind: faultMessage, Text: "the script awaits a promise that nothing will settle"}
		}
		say(message{Kind: restMessage})
		_, err = vm.Call("__settle", string(jsonval.Encode(<-replies)))
	}
	return thrown(err)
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
