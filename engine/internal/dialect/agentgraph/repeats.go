package agentgraph

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// minRepeatBytes is the size from which a second copy of a value is replaced with a reference to the first.
const minRepeatBytes = 256

// WithoutRepeats implements op.Repeating. A run's result appears again in its state, and its state in its
// steps, so large repeats are replaced with references.
func (e envelope) WithoutRepeats() any {
	if record, isState := e.Data.(stateRecord); isState {
		record.State = firstOccurrences{}.replace(record.State, "/data/state")
		e.Data = record
	}
	record, isRun := e.Data.(runRecord)
	if !isRun {
		return e
	}

	seen := firstOccurrences{}
	seen.replace(record.FinalState, "/data/final_state") // only records its parts; the result is left whole
	if record.State != nil {
		record.State = seen.replaceMembers(record.State, "/data/state")
	}
	record.Steps = slices.Clone(record.Steps)
	for i, step := range record.Steps {
		record.Steps[i].Output = seen.replace(step.Output, "/data/steps/"+strconv.Itoa(i)+"/output")
	}
	e.Data = record
	return e
}

// firstOccurrences maps each large value to the JSON pointer of its first occurrence.
// A string is identified by its text. An array or an object is identified by its address, since a run shares
// its values and never changes them.
type firstOccurrences map[any]string

type address struct {
	pointer uintptr
	length  int
}

func isSmall(value any) bool { return roomAfter(value, minRepeatBytes) > 0 }

// roomAfter subtracts the approximate size of a value from room, and stops early once no room is left.
// It uses only the lengths of strings, so it is cheap for large values.
func roomAfter(value any, room int) int {
	switch value := value.(type) {
	case string:
		return room - len(value)
	case []any:
		for i := 0; i < len(value) && room > 0; i++ {
			room = roomAfter(value[i], room-len(","))
		}
		return room
	case map[string]any:
		for name, member := range value {
			if room <= 0 {
				break
			}
			room = roomAfter(member, room-len(name)-len(`"":,`))
		}
		return room
	}
	return room - 1
}

// replace returns a value in which each large part that was seen before is replaced with a reference.
func (seen firstOccurrences) replace(value any, path string) any {
	if isSmall(value) {
		return value
	}
	identity := value
	if reflected := reflect.ValueOf(value); reflected.Kind() == reflect.Slice || reflected.Kind() == reflect.Map {
		identity = address{pointer: reflected.Pointer(), length: reflected.Len()}
	}
	if first, isRepeat := seen[identity]; isRepeat {
		return "[same as " + first + "]"
	}

	seen[identity] = path
	switch value := value.(type) {
	case map[string]any:
		return seen.replaceMembers(value, path)
	case []any:
		items := slices.Clone(value)
		for i, item := range items {
			if !isSmall(item) {
				items[i] = seen.replace(item, path+"/"+strconv.Itoa(i))
			}
		}
		return items
	}
	return value
}

var nameEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// replaceMembers is replace for an object. It visits Mimir's reserved keys last, so that a repeated value
// stays under the name that the graph gave it.
func (seen firstOccurrences) replaceMembers(object map[string]any, path string) map[string]any {
	var graphKeys, reservedKeys []string
	for name, member := range object {
		switch {
		case isSmall(member):
		case strings.HasPrefix(name, "__"):
			reservedKeys = append(reservedKeys, name)
		default:
			graphKeys = append(graphKeys, name)
		}
	}

	slices.Sort(graphKeys)
	slices.Sort(reservedKeys)
	members := maps.Clone(object)
	for _, name := range slices.Concat(graphKeys, reservedKeys) {
		members[name] = seen.replace(object[name], path+"/"+nameEscapes.Replace(name))
	}
	return members
}
