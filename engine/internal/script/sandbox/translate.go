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

// translate turns TypeScript into JavaScript. It belongs in the child, since deep nesting is fatal to the compiler.
func translate(source string) message {
	const mostExports = 100
	lines := strings.Split(source, "\n")
	for exports := 0; ; exports++ {
		source := strings.Join(lines, "\n")
		out := esbuild.Transform(head+source+tail, esbuild.TransformOptions{
			Loader: esbuild.LoaderTS, Target: esbuild.ES2022, Sourcemap: esbuild.SourceMapExternal, SourcesContent: esbuild.SourcesContentExclude,
			Supported:     map[string]bool{"async-await": false, "async-generator": false, "for-await": false}, // so that the prelude sees every promise
			LegalComments: esbuild.LegalCommentsNone, Define: map[string]string{"Mimir": "__Mimir"},            // which marks its uses, and no mention in a string
		})
		if len(out.Errors) == 0 {
			if line := lineOfRoundedLiteral(head + source + tail); line > 0 {
				return message{Kind: faultMessage, Line: line, Text: roundedLiteral}
			}
			return message{Kind: doneMessage, Text: string(out.Code), Source: source, SourceMap: string(out.Map)}
		}
		first := out.Errors[0]
		if first.Location == nil || first.Location.Line > len(lines) {
			return message{Kind: faultMessage, Line: len(strings.Split(strings.TrimRight(source, "\n"), "\n")), Text: "the script ends too soon; a bracket, a quote or a comment is not closed"}
		}
		at, column := first.Location.Line-1, first.Location.Column
		if at == 0 {
			column = max(column-len(head), 0)
		}
		column = min(column, len(lines[at]))
		switch export := exported.FindStringSubmatch(lines[at][column:]); {
		case export != nil && exports < mostExports: // only the compiler can tell the keyword from the same in a string
			instead := ""
			if export[1] != "" {
				instead = ";(globalThis as any).__default = "
			}
			lines[at] = lines[at][:column] + instead + lines[at][column+len(export[0]):]
		case imported.MatchString(lines[at]):
			return message{Kind: faultMessage, Line: at + 1, Text: noImports}
		default:
			return message{Kind: faultMessage, Line: at + 1, Text: "SyntaxError: " + first.Text}
		}
	}
}
