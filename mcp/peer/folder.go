package peer

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// WorkingFolder returns the working folder of the process that is connected from client to server.
// It is empty if the process is another user's, or cannot be found.
func WorkingFolder(ctx context.Context, client, server netip.AddrPort) string {
	if runtime.GOOS != "linux" {
		return lsofFolder(ctx, systemLsof, client, server)
	}
	clientSocket, isOwn := ownSocket(client, server)
	if !isOwn {
		return ""
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == "socket:["+clientSocket.inode+"]" {
			process := filepath.Dir(filepath.Dir(descriptor))
			folder, _ := os.Readlink(filepath.Join(process, "cwd")) // it may have just exited
			return folder
		}
	}
	return ""
}

func lsofFolder(ctx context.Context, lsof string, client, server netip.AddrPort) string {
	pid := lsofProcess(ctx, lsof, client, server)
	if pid == "" {
		return ""
	}
	_, folder, _ := strings.Cut(runLsof(ctx, lsof, "-p", pid, "-d", "cwd"), "\nn")
	return strings.TrimSuffix(folder, "\n")
}
