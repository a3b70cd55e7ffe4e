// Package dialect has what the tools of every peer share.
package dialect

import "time"

// UsualWait is short of the minute after which clients give a call up.
const UsualWait = 50 * time.Second

// PageSize returns how many to list for a limit that may be absent or too large.
func PageSize(asked, usual, most int) int {
	if asked <= 0 {
		return usual
	}
	return min(asked, most)
}

// ListOf gives each item a peer's shape. With none, its JSON is still an array.
func ListOf[From, To any](items []From, convert func(From) To) []To {
	list := make([]To, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}
