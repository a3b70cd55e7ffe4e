package repository

import "golang.org/x/sys/unix"

// inodeAndBirthTime returns a file's inode and when it was created, in nanoseconds. What is not known is zero.
func inodeAndBirthTime(path string) (inode uint64, createdAt int64) {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return 0, 0
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		return stat.Ino, 0
	}
	return stat.Ino, stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
