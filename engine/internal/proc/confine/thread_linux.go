package confine

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Thread confines the calling thread, and so every process that it starts. The caller has locked its goroutine to that
// thread, which is not the process's first, and never unlocks it. If the means have namespaces, the process is in those
// of AddNamespaces.
func Thread(policy Policy, means Means) error {
	if means.Namespaces {
		if err := arrangeNamespaces(policy); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbidding new privileges: %w", err)
	}
	if err := restrictFiles(policy, means); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if err := restrictSockets(policy, means); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return dropCapabilities()
}

// dropCapabilities leaves a command none, even as root, with which it could undo the mounts. With no new privileges
// allowed, running a program brings none back.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return nil
}
