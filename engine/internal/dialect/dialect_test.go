package dialect

import "testing"

func TestPageSize(t *testing.T) {
	for asked, want := range map[int]int{-1: 10, 0: 10, 1: 1, 20: 20, 21: 20} {
		if got := PageSize(asked, 10, 20); got != want {
			t.Errorf("PageSize(%d, 10, 20) = %d, want %d", asked, got, want)
		}
	}
}
