package index

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when a file's inode was made, which tells a moved file from a new file that reuses an inode.
// Some file systems do not record that time.
func birthTime(path string) (born time.Time, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	known = err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), known
}
