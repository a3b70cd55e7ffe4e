package confine

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architectures has the ids by which seccomp knows those for which the filter is written.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// The offsets of what a filter is given about a call, on a little-endian machine.
const (
	numberOffset        = 0
	architectureOffset  = 4
	firstArgumentOffset = 16
)

// firstForeignCall is the number from which calls belong to another interface, with numbers that the filter does not
// know.
const firstForeignCall = 0x40000000

// allowedFamilies returns the kinds of socket that a command may make. An older Landlock cannot keep it from connecting
// to the user's own Unix sockets, such as Mimir's or Docker's, so there it may make none.
func allowedFamilies(policy Policy, means Means) (families []uint32) {
	if means.Landlock >= withUnixSockets {
		families = append(families, unix.AF_UNIX)
	}
	if policy.Network || means.Namespaces {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	return families
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// onlyIf has the next instruction skipped unless a comparison with a value holds, and unless has it skipped if it does.
func onlyIf(comparison uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: 1}
}

func unless(comparison uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: 1}
}

//nolint:gosec // the kernel takes a pointer to the program, which is short
func restrictSockets(policy Policy, means Means) error {
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	unknown := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	filter := []unix.SockFilter{
		load(architectureOffset),
		unless(unix.BPF_JEQ, architectures[runtime.GOARCH]), unknown,
		load(numberOffset),
		onlyIf(unix.BPF_JGE, firstForeignCall), unknown,
		onlyIf(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP), unknown, // a ring can make sockets unseen
		onlyIf(unix.BPF_JEQ, unix.SYS_KEYCTL), unknown, // the kernel's keyring has credentials
		unless(unix.BPF_JEQ, unix.SYS_SOCKET), allow,
		load(firstArgumentOffset),
	}
	for _, family := range allowedFamilies(policy, means) {
		filter = append(filter, onlyIf(unix.BPF_JEQ, family), allow)
	}
	filter = append(filter, verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.EACCES)))

	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, failure := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	return asError(failure)
}
