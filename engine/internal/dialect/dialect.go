// Package dialect holds what its subpackages share. Each subpackage offers Mimir's features as tools, most of them
// with the names and reply shapes of a tool that Mimir replaces.
package dialect

import "time"

// DefaultWait is how long a tool waits by default. It is less than the minute after which clients abandon a call.
const DefaultWait = 50 * time.Second

// PageSize returns how many items to list: fallback if asked is zero or negative, and otherwise asked, up to limit.
func PageSize(asked, fallback, limit int) int {
	if asked <= 0 {
		return fallback
	}
	return min(asked, limit)
}

// ListOf converts each item. The result is never nil, so its JSON is an array even if there are no items.
func ListOf[From, To any](items []From, convert func(From) To) []To {
	list := make([]To, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

// ValueOr returns the value of an optional argument, or fallback if the argument was not given.
func ValueOr[T any](argument *T, fallback T) T {
	if argument == nil {
		return fallback
	}
	return *argument
}
