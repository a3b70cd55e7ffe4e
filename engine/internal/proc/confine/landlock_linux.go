package confine

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls are made directly, because the usual library restricts every thread of a process. A command's supervisor
// has to stay outside, where the command cannot reach it.

// The first versions of Landlock that have each feature.
const (
	withScopes      = 6
	withUnixSockets = 9
)

const (
	readFiles = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	// useFiles is all the rights that a rule for a single file can have.
	useFiles = readFiles | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// allRights is those of the least version.
	allRights   = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	makeDevices = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// terminals is where the user's own terminals are, from which a command could read what is typed.
const terminals = "/dev/pts"

var writableDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty"}

// LandlockVersion returns the version of the kernel's interface. It is zero if there is none.
func LandlockVersion() int {
	version, _, failure := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if failure != 0 || architectures[runtime.GOARCH] == 0 {
		return 0
	}
	return int(version)
}

// ruleset is the descriptor of a set of rules, with the rights that it denies wherever no rule allows them.
type ruleset struct {
	descriptor uintptr
	handled    uint64
}

//nolint:gosec // the kernel takes a pointer to the struct
func newRuleset(version int) (ruleset, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: allRights}
	if version >= withScopes {
		attributes.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if version >= withUnixSockets {
		attributes.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	descriptor, _, failure := unix.Syscall(
		unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	return ruleset{descriptor: descriptor, handled: attributes.Handled_access_fs}, asError(failure)
}

func asError(failure unix.Errno) error {
	if failure == 0 {
		return nil
	}
	return failure
}

// allow gives some rights on each of some paths and all under it. It skips a path that cannot be opened.
//
//nolint:gosec // the kernel takes a pointer to the struct, and a descriptor is a small number
func (r ruleset) allow(rights uint64, paths ...string) (err error) {
	for _, path := range paths {
		file, openErr := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if openErr != nil {
			continue
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(file)}
		var info unix.Stat_t
		if unix.Fstat(file, &info) == nil && info.Mode&unix.S_IFMT != unix.S_IFDIR {
			rule.Allowed_access &= useFiles
		}
		_, _, failure := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
			r.descriptor, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		err = errors.Join(err, asError(failure), unix.Close(file))
	}
	return err
}

func restrictFiles(policy Policy, means Means) error {
	rules, err := newRuleset(means.Landlock)
	if err != nil {
		return err
	}
	defer unix.Close(int(rules.descriptor))

	writable := append([]string{sharedMemory, terminals, "/dev/ptmx"}, policy.Writable...)
	var hidden []string // in namespaces, mounts hide those already
	if !means.Namespaces {
		writable = policy.Writable
		hidden = append([]string{terminals}, policy.Hidden...)
	}
	// No socket is reachable by its path: a server outside could listen in the workspace. The command's own servers stay
	// reachable without that right.
	err = errors.Join(
		rules.allow(unix.LANDLOCK_ACCESS_FS_READ_DIR, "/"),
		rules.allow(readFiles, around("/", hidden)...),
		rules.allow(useFiles, writableDevices...))
	for _, folder := range writable {
		err = errors.Join(err, rules.allow(allRights&^makeDevices, around(folder, hidden)...))
	}
	if err != nil {
		return err
	}
	_, _, failure := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules.descriptor, 0, 0)
	return asError(failure)
}
