package sandbox

import (
	"regexp"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// A script is the body of a function. The head has no line break, so lines keep their numbers.
const (
	head = `__start(async () => { try { if (typeof run === "function") run = __watch(run) } catch {} `
	tail = "\n;" + `return __enter(typeof run === "function" ? run : globalThis.__default) })`
)

const roundedLiteral = "JavaScript would round this integer; end it in n to make it a BigInt, or put it in quotes"

const noImports = "a script cannot import anything; Mimir, console and input are there already"

var (
	exported = regexp.MustCompile(`^export\s+(default\s+)?`)
	imported = regexp.MustCompile(`^\s*import\b`)
)

var transformOptions = esbuild.TransformOptions{
	Loader: esbuild.LoaderTS, Target: esbuild.ES2022, LegalComments: esbuild.LegalCommentsNone,
	Sourcemap: esbuild.SourceMapExternal, SourcesContent: esbuild.SourcesContentExclude,
	// These are compiled away, so that the prelude sees every promise.
	Supported: map[string]bool{"async-await": false, "async-generator": false, "for-await": false},
	// This marks each use of Mimir, and no mention of it in a string.
	Define: map[string]string{"Mimir": "__Mimir"},
}

// translate turns TypeScript into JavaScript. It belongs in the child, since deep nesting is fatal to the compiler.
//
// A function's body may not export. Only the compiler can tell that keyword from the same word in a string, so each
// export that it complains of is taken out, and the script is compiled again.
func translate(source string) message {
	const mostExports = 100
	lines := strings.Split(source, "\n")
	for exports := 0; ; exports++ {
		source := strings.Join(lines, "\n")
		out := esbuild.Transform(head+source+tail, transformOptions)
		if len(out.Errors) == 0 {
			if line := lineOfRoundedLiteral(head + source + tail); line > 0 {
				return faultAt(line, roundedLiteral)
			}
			return message{Kind: doneMessage, Text: string(out.Code), Source: source, SourceMap: string(out.Map)}
		}

		first := out.Errors[0]
		if first.Location == nil || first.Location.Line > len(lines) {
			lastLine := 1 + strings.Count(strings.TrimRight(source, "\n"), "\n")
			return faultAt(lastLine, "the script ends too soon; a bracket, a quote or a comment is not closed")
		}
		index := first.Location.Line - 1
		column := first.Location.Column
		if index == 0 {
			column = max(column-len(head), 0)
		}
		rewritten, wasExport := withoutExport(lines[index], min(column, len(lines[index])))
		switch {
		case wasExport && exports < mostExports:
			lines[index] = rewritten
		case imported.MatchString(lines[index]):
			return faultAt(index+1, noImports)
		default:
			return faultAt(index+1, "SyntaxError: "+first.Text)
		}
	}
}

func faultAt(line int, text string) message {
	return message{Kind: faultMessage, Line: line, Text: text}
}

// withoutExport takes the keyword at a column out of a line. A default export is kept where the prelude finds it.
func withoutExport(line string, column int) (_ string, wasExport bool) {
	export := exported.FindStringSubmatch(line[column:])
	if export == nil {
		return line, false
	}
	replacement := ""
	if export[1] != "" {
		replacement = ";(globalThis as any).__default = "
	}
	return line[:column] + replacement + line[column+len(export[0]):], true
}
