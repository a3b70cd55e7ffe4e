package agentgraph

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// minRepeatBytes is the size from which a value is worth a reference in place of a second copy.
const minRepeatBytes = 256

// WithoutRepeats implements op.Repeating. A run's result is also in its state, and its state in its steps.
func (e envelope) WithoutRepeats() any {
	if record, isState := e.Data.(stateRecord); isState {
		record.State = firstPlaces{}.replace(record.State, "/data/state")
		e.Data = record
	}
	record, isRun := e.Data.(runRecord)
	if !isRun {
		return e
	}
	seen := firstPlaces{}
	seen.replace(record.FinalState, "/data/final_state") // only to note its parts, since the result stays as it is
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

// firstPlaces has the JSON pointer at which each large value was first met. A string is known by its text. An array
// or an object is known by its address, since a run shares its values and never changes them.
type firstPlaces map[any]string

type address struct {
	pointer uintptr
	length  int
}

func isSmall(value any) bool { return roomAfter(value, minRepeatBytes) > 0 }

// roomAfter takes about the size of a value from some room, and stops once none is left. It reads no text.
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

// replace returns a value with a reference in place of each large part that was met before.
func (seen firstPlaces) replace(value any, path string) any {
	if isSmall(value) {
		return value
	}
	identity := value
	if reflected := reflect.ValueOf(value); reflected.Kind() == reflect.Slice || reflected.Kind() == reflect.Map {
		identity = address{reflected.Pointer(), reflected.Len()}
	}
	if first, wasMet := seen[identity]; wasMet {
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

// replaceMembers takes Mimir's own keys last, so that a value stays under the name that the graph gave it.
func (seen firstPlaces) replaceMembers(object map[string]any, path string) map[string]any {
	var named, own []string
	for name, member := range object {
		switch {
		case isSmall(member):
		case strings.HasPrefix(name, "__"):
			own = append(own, name)
		default:
			named = append(named, name)
		}
	}
	slices.Sort(named)
	slices.Sort(own)
	members := maps.Clone(object)
	for _, name := range slices.Concat(named, own) {
		members[name] = seen.replace(object[name], path+"/"+nameEscapes.Replace(name))
	}
	return members
}
