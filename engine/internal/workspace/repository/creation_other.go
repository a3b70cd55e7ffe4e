//go:build !linux

package repository

import "golang.org/x/sys/unix"

// creation returns a file's inode and when it was created, in nanoseconds. What is not known is zero.
func creation(path string) (inode uint64, createdAt int64) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0, 0
	}
	return stat.Ino, stat.Btim.Nano()
}
