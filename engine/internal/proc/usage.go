package proc

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process has taken of the machine.
type Usage struct {
	CPU           time.Duration
	ResidentBytes int64
}

// Usage returns what the process has taken so far.
func (p *Process) Usage(ctx context.Context) (Usage, error) {
	if runtime.GOOS == "linux" {
		return usageInProc(p.PID())
	}
	return usageByPS(ctx, p.PID())
}

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// statFields returns the fields of a process's status in /proc, from after its name, which may hold spaces.
func statFields(pid int) ([]string, error) {
	const leastFields = 22
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < leastFields {
		return nil, fmt.Errorf("the status of process %d has only %d fields", pid, len(fields))
	}
	return fields, nil
}

func usageInProc(pid int) (Usage, error) {
	const userTicks, systemTicks, residentPages = 11, 12, 21
	fields, err := statFields(pid)
	if err != nil {
		return Usage{}, err
	}
	var user, system, pages int64
	_, err = fmt.Sscan(fields[userTicks]+" "+fields[systemTicks]+" "+fields[residentPages], &user, &system, &pages)
	return Usage{CPU: time.Duration(user+system) * clockTick, ResidentBytes: pages * int64(os.Getpagesize())}, err
}

func usageByPS(ctx context.Context, pid int) (Usage, error) {
	command := []string{"/bin/ps", "-o", "rss=", "-o", "time=", "-p", strconv.Itoa(pid)}
	listed, err := Output(ctx, Spec{Command: command, Env: []string{"LC_ALL=C"}})
	if err != nil {
		return Usage{}, err
	}
	return parsePS(listed)
}

// parsePS reads kibibytes, and a time such as 1:02.50 or 00:01:02.
func parsePS(listed string) (Usage, error) {
	var (
		kibibytes int64
		clock     string
		seconds   float64
	)
	if _, err := fmt.Sscan(listed, &kibibytes, &clock); err != nil {
		return Usage{}, err
	}
	for part := range strings.SplitSeq(clock, ":") {
		value, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return Usage{}, err
		}
		seconds = seconds*60 + value
	}
	return Usage{CPU: time.Duration(seconds * float64(time.Second)), ResidentBytes: kibibytes << 10}, nil
}
