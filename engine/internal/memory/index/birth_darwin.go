package index

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when a file's inode was made, which tells a moved file from a new file that reuses an inode.
// Some file systems do not record that time.
func birthTime(path string) (born time.Time, known bool) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Btim.Unix()), err == nil && stat.Btim.Sec > 0
}
