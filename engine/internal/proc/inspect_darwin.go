package proc

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// GetTermios is the request that reads a terminal's modes.
const GetTermios = unix.TIOCGETA

// BootID differs after each reboot.
var BootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // without it, start times alone tell processes apart
	return id
})

// Inspect returns the status of a process. One that has exited and awaits its parent is not running.
func Inspect(pid int) (_ Status, isRunning bool) {
	const stopped, zombie = 4, 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return Status{}, false
	}
	startedAt := time.Unix(info.Proc.P_starttime.Unix())
	return Status{
		PID:          pid,
		Parent:       int(info.Eproc.Ppid),
		Start:        fmt.Sprint(BootID(), ":", startedAt.UnixMicro()),
		StartedAt:    startedAt,
		Terminal:     uint64(max(info.Eproc.Tdev, 0)),
		IsForeground: info.Eproc.Pgid == info.Eproc.Tpgid && info.Proc.P_stat != stopped,
	}, true
}

// CommandOf returns the program and the arguments of a process, or nothing.
func CommandOf(pid int) []string {
	command, _ := commandAndEnvironment(pid)
	return command
}

// EnvironmentOf returns the environment that one of the user's processes started with, or nothing.
func EnvironmentOf(pid int) []string {
	_, environment := commandAndEnvironment(pid)
	return environment
}

// commandAndEnvironment reads the count of arguments, and then the executable, the arguments and the variables.
func commandAndEnvironment(pid int) (command, environment []string) {
	const countBytes = 4
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(raw) <= countBytes {
		return nil, nil
	}
	count := int(binary.NativeEndian.Uint32(raw))
	words := strings.FieldsFunc(string(raw[countBytes:]), func(r rune) bool { return r == 0 })
	words = words[min(len(words), 1):]
	return words[:min(len(words), count)], words[min(len(words), count):]
}

// FolderOf returns the working folder of one of the user's processes, or nothing.
func FolderOf(pid int) string { return openFile(pid, "cwd") }

// InputOf returns the path of the standard input of one of the user's processes, or nothing.
func InputOf(pid int) string { return openFile(pid, "0") }

// FilesOpenIn returns the paths of what one of the user's processes has open.
func FilesOpenIn(pid int) []string { return openFiles(pid, "0-9999") }

func openFile(pid int, descriptor string) string { return append(openFiles(pid, descriptor), "")[0] }

func openFiles(pid int, descriptors string) (paths []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	command := []string{"/usr/sbin/lsof", "-a", "-d", descriptors, "-Fn", "-p", strconv.Itoa(pid)}
	listed, _ := Output(ctx, Spec{Command: command}) // the process may have ended
	for line := range strings.SplitSeq(listed, "\n") {
		if path, isName := strings.CutPrefix(line, "n"); isName {
			paths = append(paths, path)
		}
	}
	return paths
}

// AllPIDs lists the user's processes.
func AllPIDs() (pids []int) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid()) // after an error there are none
	for _, info := range processes {
		pids = append(pids, int(info.Proc.P_pid))
	}
	return pids
}

func ownProgram() (string, error) { return os.Executable() }

// adoptOrphans cannot be done on macOS. There an orphan ends with its process group, unless it has left that.
func adoptOrphans() {}
