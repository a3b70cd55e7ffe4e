package graph

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine/jsonval"
)

// field is a place in a spec. Reading a field that is invalid reports the problem and returns a default, so that
// a single pass finds every error.
type field struct {
	c     *compiler
	path  string // such as nodes[2].config.rules[0]
	node  string // the id of the node that holds the field, if any
	value any    // nil if the field is absent
	// layout, unless it is nil, records which parts of the field are read as structure.
	layout *jsonval.Layout
}

func memberPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func itemPath(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// parentPath returns the path of the object or array that holds a field.
func parentPath(path string) string { return path[:max(strings.LastIndexAny(path, ".["), 0)] }

func (f field) problem(format string, args ...any) Problem {
	p := Problem{Node: f.node, Field: f.path, Message: fmt.Sprintf(format, args...)}
	if f.node != "" {
		_, p.Field, _ = strings.Cut(f.path, "].")
	}
	// A missing field takes the line of the nearest field that encloses it.
	for path := f.path; p.Line == 0 && path != ""; path = parentPath(path) {
		p.Line = f.c.lines[path]
	}
	return p
}

// fail reports an error: the spec does not compile.
func (f field) fail(format string, args ...any) {
	f.c.errors = append(f.c.errors, f.problem(format, args...))
}

// warn reports a warning: the spec compiles and runs.
func (f field) warn(format string, args ...any) {
	f.c.warnings = append(f.c.warnings, f.problem(format, args...))
}

// refuse reports a problem with which the spec can be stored, but no run can start.
func (f field) refuse(format string, args ...any) {
	f.warn(format, args...)
	problem := f.problem(format, args...)
	f.c.plan.refusals = append(f.c.plan.refusals, problem)
}

// in returns the field as another compiler's, which then gets its problems.
func (f field) in(c *compiler) field {
	f.c = c
	return f
}

func (f field) given() bool { return f.value != nil }

func (f field) get(name string) field {
	members, _ := f.value.(map[string]any)
	return field{
		c:      f.c,
		path:   memberPath(f.path, name),
		node:   f.node,
		value:  members[name],
		layout: f.layout.Member(name),
	}
}

// declareFixed records that the field's value is structure, which redaction leaves alone.
func (f field) declareFixed() {
	if f.layout != nil {
		f.layout.Fixed = true
	}
}

// need is get for a member that is required.
func (f field) need(name string) field {
	member := f.get(name)
	if !member.given() {
		member.fail("is required")
	}
	return member
}

// as returns the field's value, or fallback when it is absent or of another type.
func as[T any](f field, fallback T) (value T, ok bool) {
	value, ok = f.value.(T)
	if ok {
		return value, true
	}
	if !f.given() {
		return fallback, false
	}

	_, wantsText := any(fallback).(string)
	if wantsText && f.c.isYAML {
		f.fail("must be a string, and YAML reads this as %s; put it in quotes", jsonval.Describe(f.value))
	} else {
		f.fail("must be %s, not %s", jsonval.Describe(fallback), jsonval.Describe(f.value))
	}
	return fallback, false
}

// object reports whether the field is an object, and warns of unknown members.
func (f field) object(known ...string) bool {
	if _, ok := f.value.(map[string]any); !ok {
		f.fail("must be an object, not %s", jsonval.Describe(f.value))
		return false
	}
	for name, member := range f.members() {
		if !slices.Contains(known, name) {
			member.warn("is not a known field here, and is ignored%s", f.c.suggest(name, known))
		} else if member.layout != nil {
			member.layout.Named = true
		}
	}
	return true
}

// members yields the members of an object, by name.
func (f field) members() iter.Seq2[string, field] {
	members, _ := as(f, map[string]any{})
	return func(yield func(string, field) bool) {
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if !yield(name, f.get(name)) {
				return
			}
		}
	}
}

// items returns the items of an array, without those that are null, and checks how many there are.
func (f field) items(least, most int) []field {
	values, ok := as(f, []any{})
	if ok && (len(values) < least || len(values) > most) {
		f.fail("has %d items; it takes %d to %d", len(values), least, most)
		return nil
	}
	items := make([]field, len(values))
	for i, value := range values {
		items[i] = field{c: f.c, path: itemPath(f.path, i), node: f.node, value: value}
		items[i].layout = f.layout.Member(strconv.Itoa(i))
		if value == nil {
			items[i].fail("must not be null")
		}
	}
	return slices.DeleteFunc(items, func(item field) bool { return !item.given() })
}

// list reads each item of an array.
func list[T any](f field, least int, read func(field) T) []T {
	var values []T
	for _, item := range f.items(least, maxNodes) {
		values = append(values, read(item))
	}
	return values
}

func (f field) text(fallback string) string {
	text, _ := as(f, fallback)
	return text
}

func (f field) textOrEmpty() string { return f.text("") }

func (f field) flag() bool {
	flag, _ := as(f, false)
	return flag
}

func (f field) number(fallback, least, most float64) float64 {
	f.declareFixed()
	if text, isText := f.value.(string); isText { // YAML's .5 and 1_000 arrive as strings
		if exact, err := jsonval.Exact(strings.ReplaceAll(text, "_", "")); err == nil {
			n, _ := exact.Float64()
			f.value = json.Number(strconv.FormatFloat(n, 'g', -1, 64))
		}
	}
	if _, ok := as(f, jsonval.Int(0)); !ok {
		return fallback
	}
	n, fits := jsonval.Number(f.value)
	if !fits || n < least || n > most {
		f.fail("is %v; it must be from %.0f to %.0f", f.value, least, most)
		return fallback
	}
	return n
}

func (f field) integer(fallback, least, most int) int {
	n := f.number(float64(fallback), float64(least), float64(most))
	if n != math.Trunc(n) {
		f.fail("must be a whole number")
	}
	return int(n)
}

func (f field) millis(fallback, least int) time.Duration {
	const year = 365 * 24 * 60 * 60 * 1000
	return time.Duration(f.integer(fallback, least, year)) * time.Millisecond
}

// key reads the name of a key of the state.
func (f field) key(fallback string) string {
	if f.value == "" {
		f.fail("must not be empty")
	}
	return f.text(fallback)
}

func (f field) identifier() string {
	f.declareFixed()
	text, ok := as(f, "")
	if ok && !identifier.MatchString(text) {
		f.fail("must be 1 to 64 of the characters A-Z a-z 0-9 _ . -")
	}
	return text
}

// target reads the id of a node, or END.
func (f field) target() string {
	f.declareFixed()
	f.c.targets = append(f.c.targets, f)
	return f.text("")
}

var modelName = regexp.MustCompile(`^[A-Za-z0-9_.:-][A-Za-z0-9_.:/-]{0,127}$`)

func (f field) model() string {
	f.declareFixed()
	name, ok := as(f, "")
	if ok && (!modelName.MatchString(name) || strings.Contains(name, "://") || strings.Contains(name, "..")) {
		f.fail("must be the name of a model, such as llama3.2:3b, not an address or a path")
	}
	return name
}

// oneOf reads one of the choices, of which the first is the default.
func oneOf[T ~string](f field, choices ...T) T {
	f.declareFixed()
	text := f.text(string(choices[0]))
	if slices.Contains(choices, T(text)) {
		return T(text)
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	f.fail("%q is not one of %s%s", text, strings.Join(names, ", "), f.c.suggest(text, names))
	return T(text)
}

// optional reads a field that may be absent, and returns nil if it is.
func optional[T any](f field, read func(field) T) *T {
	if !f.given() {
		return nil
	}
	return new(read(f))
}
