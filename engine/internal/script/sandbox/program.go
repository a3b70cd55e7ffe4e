package sandbox

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sourcemap/sourcemap"

	"mimir/engine/api"
	"mimir/engine/textual"
)

// Program is a script that passed its checks.
type Program struct {
	// Checked says how far they went.
	Checked api.Checked

	source, code   string
	sourceMap      *sourcemap.Consumer
	names, objects []string
}

var (
	mimirFunction = regexp.MustCompile(`\b__Mimir\.([\w$]+)`)
	frame         = regexp.MustCompile(`<eval>:(\d+)(?::(\d+))?`)
	// absent matches the error for something that Node has and the sandbox lacks.
	absent = regexp.MustCompile(`'?\b(require|fetch|process|Deno|Bun|Buffer|setTimeout|setInterval|` +
		`XMLHttpRequest|WebSocket|module|exports)'? is not defined|could not load module`)
)

const nothingOutside = "a script has no modules or timers, and reaches files and the network only by its functions"

func newProgram(compiled message, library Library) (*Program, error) {
	sourceMap, err := sourcemap.Parse("", []byte(compiled.SourceMap))
	if err != nil {
		return nil, err
	}
	p := &Program{
		Checked: api.CheckedSyntax, source: compiled.Source, code: compiled.Text, sourceMap: sourceMap,
		names: library.Names, objects: library.Objects,
	}
	for i, line := range strings.Split(p.code, "\n") {
		for _, use := range mimirFunction.FindAllStringSubmatchIndex(line, -1) {
			name := line[use[2]:use[3]]
			if slices.Contains(library.Names, name) {
				continue
			}
			advice := cmp.Or(textual.Suggest(name, library.Names), "; code_functions lists the functions")
			return nil, fault(api.CodeScriptInvalid, p.origin(i+1, use[2]), "there is no function Mimir.%s%s", name, advice)
		}
	}
	return p, nil
}

// origin returns the line of the script from which a position in its translation came.
func (p *Program) origin(line, column int) int {
	if _, _, line, _, found := p.sourceMap.Source(line, column); found && line <= strings.Count(p.source, "\n")+1 {
		return line
	}
	return 0
}

// lineOf returns the innermost line of a stack trace that is the script's own.
func (p *Program) lineOf(stack string) int {
	for _, match := range frame.FindAllStringSubmatch(stack, -1) {
		line, _ := strconv.Atoi(match[1])
		column, _ := strconv.Atoi(match[2]) // with none, the line's start
		if line >= firstLine {
			return p.origin(line-firstLine+1, max(column-1, indentOf(p.code, line-firstLine)))
		}
	}
	return 0
}

// indentOf is where a line's mappings begin. A column before that belongs to the line above.
func indentOf(code string, index int) int {
	lines := strings.SplitN(code, "\n", index+2)
	line := lines[min(index, len(lines)-1)]
	return len(line) - len(strings.TrimLeft(line, " "))
}

// explain words what a script threw.
func (p *Program) explain(m message) error {
	line := p.lineOf(m.Stack)
	switch {
	case m.Text == "null": // as the interpreter does, with no memory left for an error
		return fault(api.CodeScriptLimit, line,
			"the script ran out of its 128 MiB of memory, or threw null; work on less at a time")
	case m.Text == "InternalError: out of memory", m.Text == "InternalError: string too long":
		return fault(api.CodeScriptLimit, line,
			"the script ran out of its 128 MiB of memory; work on less at a time")
	case strings.HasSuffix(m.Text, "Error: stack overflow"):
		return fault(api.CodeScriptLimit, line,
			"the script's calls are nested too deeply; look for a recursion that never ends")
	case absent.MatchString(m.Text) || strings.Contains(m.Text, noImports):
		return fault(api.CodeScriptFailed, line, "%s; %s", strings.TrimSuffix(m.Text, ": "+noImports), nothingOutside)
	default:
		return fault(api.CodeScriptFailed, line, "%s", m.Text)
	}
}
