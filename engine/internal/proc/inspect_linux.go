package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// GetTermios is the request that reads a terminal's modes.
const GetTermios = unix.TCGETS

// BootID differs after each reboot.
var BootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, start times alone tell processes apart
	return strings.TrimSpace(string(id))
})

// Inspect returns the status of a process. One that has exited and awaits its parent is not running.
func Inspect(pid int) (_ Status, isRunning bool) {
	const state, parent, group, terminal, foregroundGroup, startTicks = 0, 1, 2, 4, 5, 19
	fields, err := statFields(pid)
	if err != nil || fields[state] == "Z" || fields[state] == "X" {
		return Status{}, false
	}
	number := func(field int) int {
		value, _ := strconv.Atoi(fields[field]) // the kernel wrote it
		return value
	}

	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // every supported kernel has this clock
	age := time.Duration(uptime.Nano()) - time.Duration(number(startTicks))*clockTick
	return Status{
		PID:          pid,
		Parent:       number(parent),
		Start:        BootID() + ":" + fields[startTicks],
		StartedAt:    time.Now().Add(-age),
		Terminal:     uint64(number(terminal)), //nolint:gosec // a device number is not negative
		IsForeground: fields[group] == fields[foregroundGroup] && !strings.EqualFold(fields[state], "T"),
	}, true
}

// CommandOf returns the program and the arguments of a process, or nothing.
func CommandOf(pid int) []string { return readList(pid, "cmdline") }

// EnvironmentOf returns the environment that one of the user's processes started with, or nothing.
func EnvironmentOf(pid int) []string { return readList(pid, "environ") }

func readList(pid int, name string) []string {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // the process may have ended
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// FolderOf returns the working folder of one of the user's processes, or nothing.
func FolderOf(pid int) string { return readLink(pid, "cwd") }

// InputOf returns the path of the standard input of one of the user's processes, or nothing.
func InputOf(pid int) string { return readLink(pid, "fd/0") }

// FilesOpenIn returns the paths of what one of the user's processes has open.
func FilesOpenIn(pid int) (paths []string) {
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // the process may have ended
	for _, descriptor := range descriptors {
		paths = append(paths, readLink(pid, "fd/"+descriptor.Name()))
	}
	return paths
}

func readLink(pid int, name string) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", pid, name)) // the process may have ended
	return target
}

// AllPIDs lists the processes of the system.
func AllPIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc") // with no /proc, no process can be inspected either
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ownProgram returns a path that runs this program, even after its file has been replaced.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes this process the parent of each descendant whose own parent exits.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // every supported kernel has it
}
