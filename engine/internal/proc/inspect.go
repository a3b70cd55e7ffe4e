package proc

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Status is what the system says of a running process, which need not be one of Mimir's.
type Status struct {
	PID, Parent int
	// Start tells the process from any other that has had its id, also in another boot. It begins with BootID.
	Start     string
	StartedAt time.Time
	// Terminal is the device number of its controlling terminal, or zero.
	Terminal uint64
	// IsForeground says that the process is not stopped, and that its group gets what is typed on its terminal.
	IsForeground bool
}

// IsRunning reports whether the process that had this id and start is still there.
func IsRunning(pid int, start string) bool {
	status, isRunning := Inspect(pid)
	return isRunning && status.Start == start
}

// BootOf returns the boot in which a process started.
func BootOf(start string) string {
	boot, _, _ := strings.Cut(start, ":")
	return boot
}

// Lineage returns a process and its ancestors, nearest first, up to a number of them.
func Lineage(pid, most int) (lineage []Status) {
	for len(lineage) < most && pid > 1 {
		status, isRunning := Inspect(pid)
		if !isRunning {
			break
		}
		lineage = append(lineage, status)
		pid = status.Parent
	}
	return lineage
}

// RunsProgram reports whether a command is that of a program, run directly or by an interpreter such as node.
func RunsProgram(command []string, program string) bool {
	words := slices.DeleteFunc(slices.Clone(command), func(word string) bool { return strings.HasPrefix(word, "-") })
	return slices.ContainsFunc(words[:min(len(words), 2)], func(word string) bool {
		name := filepath.Base(word)
		return strings.TrimSuffix(name, filepath.Ext(name)) == program
	})
}

// LastInputOf returns when a process last read from its terminal. It is zero if that cannot be told.
func LastInputOf(pid int) time.Time {
	var info unix.Stat_t
	if err := unix.Stat(InputOf(pid), &info); err != nil {
		return time.Time{}
	}
	return time.Unix(info.Atim.Unix())
}
