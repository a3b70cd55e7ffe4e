package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// usage is what a process has taken of the machine.
type usage struct {
	cpu           time.Duration
	residentBytes int64
}

func usageOf(ctx context.Context, pid int) (usage, error) {
	if runtime.GOOS == "linux" {
		return usageInProc(pid)
	}
	return usageByPS(ctx, pid)
}

func usageInProc(pid int) (usage, error) {
	// The fields are counted from after the command's name, which may hold spaces.
	const userTicks, systemTicks, residentPages, tick = 11, 12, 21, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= residentPages {
		return usage{}, fmt.Errorf("the status of process %d has only %d fields", pid, len(fields))
	}
	var user, system, pages int64
	_, err = fmt.Sscan(fields[userTicks]+" "+fields[systemTicks]+" "+fields[residentPages], &user, &system, &pages)
	return usage{cpu: time.Duration(user+system) * tick, residentBytes: pages * int64(os.Getpagesize())}, err
}

func usageByPS(ctx context.Context, pid int) (usage, error) {
	arguments := []string{"-o", "rss=", "-o", "time=", "-p", strconv.Itoa(pid)}
	command := exec.CommandContext(ctx, "/bin/ps", arguments...) //nolint:gosec // a number
	command.Env = []string{"LC_ALL=C"}
	listed, err := command.Output()
	if err != nil {
		return usage{}, err
	}
	return parsePS(string(listed))
}

// parsePS reads kibibytes, and a time such as 1:02.50 or 00:01:02.
func parsePS(listed string) (usage, error) {
	var (
		kibibytes int64
		clock     string
		seconds   float64
	)
	if _, err := fmt.Sscan(listed, &kibibytes, &clock); err != nil {
		return usage{}, err
	}
	for part := range strings.SplitSeq(clock, ":") {
		value, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return usage{}, err
		}
		seconds = seconds*60 + value
	}
	return usage{cpu: time.Duration(seconds * float64(time.Second)), residentBytes: kibibytes << 10}, nil
}

// ownCPU returns how long this process has computed.
func ownCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a wrong argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
