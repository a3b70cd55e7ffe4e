package proc

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"mimir/engine/internal/proc/confine"
)

// A supervised command is the child of a second process of this same program. That supervisor confines it, adopts
// whatever it leaves behind, and ends all of that when the command exits or when the tether closes. The tether is a
// pipe whose other end only Mimir has, so it also closes when Mimir is killed.

const (
	// ordersVariable makes a process a supervisor, and has its orders.
	ordersVariable   = "RUN_AS_MIMIR_SUPERVISOR"
	tetherDescriptor = 3
	// exitNotRun and exitNotFound are as a shell has them. A command that a signal ended gives exitSignalled and its
	// number.
	exitNotRun    = 126
	exitNotFound  = 127
	exitSignalled = 128
)

type orders struct {
	// Policy is nil for a command that is not confined.
	Policy  *confine.Policy `json:"policy"`
	Means   confine.Means   `json:"means"`
	Lingers bool            `json:"lingers"`
}

// A supervisor does its work here, and exits before main. So no program or test that starts one needs to know of it,
// and the packages that come after this one are never set up.
func init() {
	encoded := os.Getenv(ordersVariable)
	if encoded == "" {
		return
	}
	var o orders
	if err := json.Unmarshal([]byte(encoded), &o); err != nil || os.Unsetenv(ordersVariable) != nil {
		os.Exit(exitNotRun)
	}
	os.Exit(o.supervise(os.Args[1:]))
}

func (o orders) supervise(words []string) (exitCode int) {
	syscall.CloseOnExec(tetherDescriptor)
	adoptOrphans()
	// A command may signal its whole group. A signal that is ignored, and not caught, would be ignored by the command too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	var guard confine.Guard
	if o.Policy != nil && !o.Means.Namespaces {
		guard = confine.NewGuard(o.Policy.Repositories)
	}

	pid, exitCode, err := o.start(words)
	if err != nil {
		fmt.Fprintln(os.Stderr, "mimir:", err)
		return exitCode
	}
	go endWithTether()
	exitCode = awaitChildren(pid, o.Lingers)

	undone, err := guard.Restore()
	if len(undone) > 0 {
		fmt.Fprintln(os.Stderr, "mimir: a confined command may not change a repository's hooks or settings, "+
			"so these were put back:", strings.Join(undone, ", "))
		exitCode = max(exitCode, 1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mimir: some could not be put back:", err)
	}
	return exitCode
}

// start starts the command from a thread that is confined first, and that is then left to end.
func (o orders) start(words []string) (pid, exitCode int, err error) {
	path, err := exec.LookPath(words[0])
	if err != nil {
		return 0, exitNotFound, err
	}
	folder, _ := syscall.Getwd() // it is entered again once the mounts are in place, unless it has gone
	started := make(chan struct{})
	go func() {
		defer close(started)
		runtime.LockOSThread()
		if o.Policy != nil {
			if err = confine.Thread(*o.Policy, o.Means); err != nil {
				err = fmt.Errorf("the command was not run, since it could not be confined: %w", err)
				return
			}
		}
		attributes := &syscall.ProcAttr{Dir: folder, Env: os.Environ(), Files: []uintptr{0, 1, 2}}
		pid, err = syscall.ForkExec(path, words, attributes) //nolint:gosec // the command is what was asked for
	}()
	<-started
	return pid, exitNotRun, err
}

// isEnding is closed once all that is left of the command is to be killed.
var isEnding = make(chan struct{})

func endWithTether() {
	_, _ = os.NewFile(tetherDescriptor, "tether").Read(make([]byte, 1)) // it returns only at the pipe's end
	close(isEnding)
}

// awaitChildren returns the exit code of the first child, once there are no children left. Each that is killed leaves
// its own children to this process, which kills those in turn.
func awaitChildren(first int, lingers bool) (exitCode int) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	ending := isEnding
	for mustEnd := false; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case err == syscall.ECHILD:
			return exitCode
		case pid == first:
			exitCode = exitCodeOf(status)
			mustEnd = mustEnd || !lingers
			continue
		case pid != 0:
			continue
		case mustEnd:
			killChildren()
		}
		select {
		case <-exits:
		case <-ending:
			mustEnd = true
			ending = nil
		}
	}
}

func exitCodeOf(status syscall.WaitStatus) int {
	if status.Signaled() {
		return exitSignalled + int(status.Signal())
	}
	return status.ExitStatus()
}

func killChildren() {
	for _, pid := range AllPIDs() {
		if status, _ := Inspect(pid); status.Parent == os.Getpid() {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited just now
		}
	}
}
