// Package peer tells whether the other end of a loopback connection belongs to this process's user.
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
	// tableReads is how often Linux's table is read, since a row can be missed while others come and go.
	tableReads  = 3
	lsofTimeout = 5 * time.Second
)

// IsOwnUser reports whether this user holds the socket that is connected from client to server.
// It is false whenever that cannot be told.
func IsOwnUser(ctx context.Context, client, server netip.AddrPort) bool {
	if runtime.GOOS != "linux" {
		return lsofLists(ctx, "/usr/sbin/lsof", client, server)
	}
	for range tableReads {
		if uid, found := ownerInProc(client, server); found {
			return uid == os.Geteuid()
		}
	}
	return false
}

// ownerInProc also looks among the IPv6 sockets, through which Java and others connect to an IPv4 address.
func ownerInProc(client, server netip.AddrPort) (uid int, found bool) {
	if uid, found := ownerInFile("/proc/net/tcp", client, server); found {
		return uid, true
	}
	return ownerInFile("/proc/net/tcp6", asIPv6(client), asIPv6(server))
}

func asIPv6(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(address.Addr().As16()), address.Port())
}

func ownerInFile(path string, client, server netip.AddrPort) (uid int, found bool) {
	table, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer table.Close()
	return ownerInTable(table, client, server)
}

func ownerInTable(table io.Reader, client, server netip.AddrPort) (uid int, found bool) {
	const uidColumn, inodeColumn = 7, 9
	ends := ": " + procAddress(client) + " " + procAddress(server) + " "
	for rows := bufio.NewScanner(table); rows.Scan(); {
		if !strings.Contains(rows.Text(), ends) {
			continue
		}
		// A socket that was closed has no inode, and is shown as root's whoever made it.
		columns := strings.Fields(rows.Text())
		if len(columns) > inodeColumn && columns[inodeColumn] != "0" {
			uid, err := strconv.Atoi(columns[uidColumn])
			return uid, err == nil
		}
	}
	return 0, false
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

// lsofLists looks for the client's end among this user's sockets. macOS has no public call that does so.
func lsofLists(ctx context.Context, lsof string, client, server netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, lsofTimeout)
	defer cancel()
	user, port := strconv.Itoa(os.Geteuid()), fmt.Sprint("-iTCP:", client.Port())
	command := exec.CommandContext(ctx, lsof, "-nPbw", "-Fn", "-a", "-u", user, port) //nolint:gosec // two numbers
	listed, _ := command.Output()                                                     // it fails when it finds nothing
	return strings.Contains(withoutIPv6Prefix.Replace(string(listed)), fmt.Sprintf("\nn%s->%s\n", client, server))
}
