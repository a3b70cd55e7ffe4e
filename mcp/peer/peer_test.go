package peer

import (
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// connect returns a socket of this family that is connected to a new listener, and the addresses of both ends.
func connect(t *testing.T, family int) (socket int, client, server netip.AddrPort) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server = netip.MustParseAddrPort(listener.Addr().String())
	var target syscall.Sockaddr = &syscall.SockaddrInet4{Addr: server.Addr().As4(), Port: int(server.Port())}
	if family == syscall.AF_INET6 {
		target = &syscall.SockaddrInet6{Addr: server.Addr().As16(), Port: int(server.Port())}
	}
	if socket, err = syscall.Socket(family, syscall.SOCK_STREAM, 0); err != nil {
		t.Skip("no such sockets here: ", err)
	}
	if err := syscall.Connect(socket, target); err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return socket, netip.MustParseAddrPort(accepted.RemoteAddr().String()), server
}

func TestASocketIsThisUsersOnlyWhileItIsOpen(t *testing.T) {
	lookups := map[string]func(client, server netip.AddrPort) bool{
		"this system": func(client, server netip.AddrPort) bool { return IsOwnUser(t.Context(), client, server) },
	}
	if lsof, err := exec.LookPath("lsof"); err == nil {
		lookups["lsof"] = func(client, server netip.AddrPort) bool {
			return lsofProcess(t.Context(), lsof, client, server) != ""
		}
	}
	for name, isOwn := range lookups {
		for version, family := range map[string]int{"IPv4": syscall.AF_INET, "IPv6": syscall.AF_INET6} {
			t.Run(name+" "+version, func(t *testing.T) {
				socket, client, server := connect(t, family)
				if !isOwn(client, server) {
					t.Error("an open socket: got false, want true")
				}
				_ = syscall.Close(socket)
				if isOwn(client, server) {
					t.Error("a closed socket: got true, want false")
				}
			})
		}
	}
}

func TestTheWorkingFolderOfAConnectionsProcess(t *testing.T) {
	want, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(want)
	socket, client, server := connect(t, syscall.AF_INET)
	defer syscall.Close(socket)
	if got := WorkingFolder(t.Context(), client, server); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if lsof, err := exec.LookPath("lsof"); err == nil {
		if got := lsofFolder(t.Context(), lsof, client, server); got != want {
			t.Errorf("by lsof: got %q, want %q", got, want)
		}
	}
}
