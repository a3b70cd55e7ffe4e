// Package peer tells whether the other end of a loopback connection belongs to this process's user, and in which
// folder its process works.
package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	// tableReads is how many times Linux's socket table is read,
	// since a row can be missed while other rows come and go.
	tableReads  = 3
	lsofTimeout = 5 * time.Second
	systemLsof  = "/usr/sbin/lsof"
)

// IsOwnUser reports whether this user holds the socket that is connected from client to server.
// It is false if the socket cannot be found.
func IsOwnUser(ctx context.Context, client, server netip.AddrPort) bool {
	if runtime.GOOS != "linux" {
		return lsofProcess(ctx, systemLsof, client, server) != ""
	}
	_, isOwn := ownSocket(client, server)
	return isOwn
}

// socket is a row of Linux's socket table.
type socket struct {
	uid   int
	inode string
}

// ownSocket returns the client's socket, if it is this user's. It also looks among the IPv6 sockets, through which
// Java and others connect to an IPv4 address.
func ownSocket(client, server netip.AddrPort) (_ socket, isOwn bool) {
	for range tableReads {
		s, found := socketInFile("/proc/net/tcp", client, server)
		if !found {
			s, found = socketInFile("/proc/net/tcp6", asIPv6(client), asIPv6(server))
		}
		if found {
			return s, s.uid == os.Geteuid()
		}
	}
	return socket{}, false
}

func asIPv6(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(address.Addr().As16()), address.Port())
}

func socketInFile(path string, client, server netip.AddrPort) (_ socket, found bool) {
	table, err := os.Open(path)
	if err != nil {
		return socket{}, false
	}
	defer table.Close()
	return socketInTable(table, client, server)
}

func socketInTable(table io.Reader, client, server netip.AddrPort) (_ socket, found bool) {
	const uidColumn, inodeColumn = 7, 9
	ends := ": " + procAddress(client) + " " + procAddress(server) + " "
	rows := bufio.NewScanner(table)
	for rows.Scan() {
		if !strings.Contains(rows.Text(), ends) {
			continue
		}
		// A socket that was closed has no inode, and is shown as root's whoever made it.
		columns := strings.Fields(rows.Text())
		if len(columns) > inodeColumn && columns[inodeColumn] != "0" {
			uid, err := strconv.Atoi(columns[uidColumn])
			return socket{uid: uid, inode: columns[inodeColumn]}, err == nil
		}
	}
	return socket{}, false
}

// procAddress writes an address as Linux does: in words of the machine's byte order, and then the port.
func procAddress(address netip.AddrPort) string {
	var text strings.Builder
	for ip := address.Addr().AsSlice(); len(ip) > 0; ip = ip[4:] {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(ip))
	}
	fmt.Fprintf(&text, ":%04X", address.Port())
	return text.String()
}

var withoutIPv6Prefix = strings.NewReplacer("[::ffff:", "", "[::", "", "]", "")

// lsofProcess returns the id of this user's process that has the client's end, or an empty string.
// It runs lsof because macOS has no public system call for this.
func lsofProcess(ctx context.Context, lsof string, client, server netip.AddrPort) (pid string) {
	listed := runLsof(ctx, lsof, "-u", strconv.Itoa(os.Geteuid()), fmt.Sprint("-iTCP:", client.Port()))
	for line := range strings.SplitSeq(withoutIPv6Prefix.Replace(listed), "\n") {
		if id, isProcess := strings.CutPrefix(line, "p"); isProcess {
			pid = id
		}
		if line == fmt.Sprintf("n%s->%s", client, server) {
			return pid
		}
	}
	return ""
}

// runLsof lists the open files that meet all of the conditions: a line "pID" for each process, and then "nNAME"
// for each of its files.
func runLsof(ctx context.Context, lsof string, conditions ...string) string {
	ctx, cancel := context.WithTimeout(ctx, lsofTimeout)
	defer cancel()
	arguments := append([]string{"-nPbw", "-Fn", "-a"}, conditions...)
	listed, _ := exec.CommandContext(ctx, lsof, arguments...).Output() //nolint:gosec // it fails when it finds nothing
	return string(listed)
}
