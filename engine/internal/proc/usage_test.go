package proc

import (
	"os"
	"testing"
	"time"
)

func TestUsageIsReadFromPS(t *testing.T) {
	for listed, want := range map[string]Usage{
		"  2048   1:02.50\n": {62500 * time.Millisecond, 2 << 20},
		"1024 00:01:02\n":    {62 * time.Second, 1 << 20},
	} {
		if got, err := parsePS(listed); got != want {
			t.Errorf("%q: got %v (%v), want %v", listed, got, err, want)
		}
	}
	if _, err := os.Stat("/bin/ps"); err != nil {
		t.Skip("there is no ps")
	}
	if got, err := usageByPS(t.Context(), os.Getpid()); got.ResidentBytes < 1<<20 {
		t.Errorf("this process: got %v (%v), want over 1 MiB", got, err)
	}
}
