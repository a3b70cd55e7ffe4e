package confine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const sharedMemory = "/dev/shm"

// AddNamespaces has a process started in namespaces of its own, as the same user, and able to arrange them.
func AddNamespaces(attributes *syscall.SysProcAttr, policy Policy) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !policy.Network {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
}

func arrangeNamespaces(policy Policy) error {
	if err := arrangeMounts(policy); err != nil {
		return fmt.Errorf("mounting: %w", err)
	}
	if policy.Network {
		return nil
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising the loopback: %w", err)
	}
	return nil
}

// arrangeMounts makes all read-only but the writable folders. Unlike Landlock, that also keeps modes and times as they
// are.
func arrangeMounts(policy Policy) error {
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	writable := &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
	err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	err = errors.Join(err, unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, readOnly))
	for _, folder := range existing(policy.Writable) {
		err = errors.Join(err, bind(folder, folder))
		_ = unix.MountSetattr(unix.AT_FDCWD, folder, 0, writable) // a disk that is read-only outside stays so
	}
	for _, path := range existing(policy.Repositories) {
		err = errors.Join(err, bind(path, path), unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, readOnly))
	}
	for _, path := range policy.Hidden {
		err = errors.Join(err, hide(path))
	}

	if !slices.ContainsFunc(policy.Writable, func(folder string) bool { return isUnder(sharedMemory, folder) }) {
		err = errors.Join(err, unix.Mount("tmpfs", sharedMemory, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""))
	}
	return errors.Join(err,
		unix.Mount("devpts", terminals, "devpts", unix.MS_NOSUID, "newinstance,ptmxmode=0666"),
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
}

func existing(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

func bind(source, target string) error {
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// hide puts an empty folder or file over a path, unless nothing is there.
func hide(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // what cannot be reached needs no hiding
	case info.IsDir():
		return unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "mode=000")
	}
	return bind(os.DevNull, path)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
