package peer

import (
	"net"
	"net/netip"
	"os/exec"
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
			return lsofLists(t.Context(), lsof, client, server)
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
