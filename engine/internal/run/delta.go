package run

import (
	"maps"
	"slices"
	"strconv"

	"mimir/engine/jsonval"
)

// delta is how an edit changes a value. The zero delta changes nothing.
type delta struct {
	// inside has the changes to single members of an object, or items of an array.
	inside map[string]delta
	// Otherwise the value is removed, or replaced whole.
	removes, replaces bool
	value             any
}

func (d delta) isEmpty() bool { return len(d.inside) == 0 && !d.removes && !d.replaces }

func replacement(value any) delta { return delta{replaces: true, value: value} }

// deltaOf returns the smallest change that makes one value of another.
func deltaOf(old, edited any) delta {
	d := delta{inside: map[string]delta{}}
	oldMembers, wasObject := old.(map[string]any)
	members, isObject := edited.(map[string]any)
	oldItems, wasArray := old.([]any)
	items, isArray := edited.([]any)
	switch {
	case wasObject && isObject:
		for name := range oldMembers {
			d.inside[name] = delta{removes: true}
		}
		for name, member := range members {
			d.inside[name] = replacement(member)
			if oldMember, had := oldMembers[name]; had {
				d.inside[name] = deltaOf(oldMember, member)
			}
		}
	case wasArray && isArray && len(oldItems) == len(items):
		for i, item := range items {
			d.inside[strconv.Itoa(i)] = deltaOf(oldItems[i], item)
		}
	case !jsonval.Equal(old, edited):
		return replacement(edited)
	}
	return d.without(func(name string) bool { return d.inside[name].isEmpty() })
}

// applyTo returns a copy of a value with the change made.
func (d delta) applyTo(value any) any {
	if d.replaces || d.removes {
		return d.value
	}
	switch value := value.(type) {
	case map[string]any:
		members := maps.Clone(value)
		for name, change := range d.inside {
			if member, has := members[name]; change.removes {
				delete(members, name)
			} else if has || change.replaces {
				members[name] = change.applyTo(member)
			}
		}
		return members
	case []any:
		items := slices.Clone(value)
		for i, item := range items {
			items[i] = d.inside[strconv.Itoa(i)].applyTo(item)
		}
		return items
	}
	return value
}

// member returns the change to one member. To leave a member out of a collection is no change to that member.
func (d delta) member(name string) delta {
	if member, has := jsonval.Member(d.value, name); has {
		return replacement(member)
	}
	if d.inside[name].removes {
		return delta{}
	}
	return d.inside[name]
}

// item is member for a list of results, in which null stands for one that failed or was dropped.
func (d delta) item(index int) delta {
	change := d.member(strconv.Itoa(index))
	if change.replaces && change.value == nil {
		return delta{}
	}
	return change
}

// under returns the change to a value that has the changed one at a path.
func (d delta) under(path ...string) delta {
	if d.isEmpty() {
		return d
	}
	for _, name := range slices.Backward(path) {
		d = delta{inside: map[string]delta{name: d}}
	}
	return d
}

// without leaves out the changes to some members.
func (d delta) without(drops func(name string) bool) delta {
	inside := maps.Clone(d.inside)
	maps.DeleteFunc(inside, func(name string, _ delta) bool { return drops(name) })
	d.inside = inside
	return d
}

// outside leaves out the changes to the members that an object has.
func (d delta) outside(object any) delta {
	members, _ := object.(map[string]any)
	return d.without(func(name string) bool {
		_, has := members[name]
		return has
	})
}
