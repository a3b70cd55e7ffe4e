package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"mimir/engine/textual"
)

// maxLineBytes is the longest command line that is parsed. A longer one asks.
const maxLineBytes = 64 << 10

// readDifferently matches a line continuation inside a word, which can join a $ to a bracket, and zsh's own forms of a
// variable. The parser takes both for plain text.
var readDifferently = regexp.MustCompile(`\S\\\n|\$[=~^+]`)

// commandLine is what the parser makes of a command line.
type commandLine struct {
	// commands has every simple command, also those inside a substitution or a loop.
	commands []command
	// obstacle names the first thing that the parser cannot see through, such as "a substitution". While it is empty,
	// the line runs its commands and does nothing else.
	obstacle string
}

// command is a simple command: a program and its arguments.
type command []word

// word is an argument with its quotes removed.
type word struct {
	text string
	// expands says that the shell may replace the word with others, as it does *.go and ~/notes.
	expands bool
}

func (c command) program() string { return c[0].text }

// String returns the command as a shell would read it.
func (c command) String() string {
	words := make([]string, len(c))
	for i, w := range c {
		words[i] = w.text
		if !w.expands && !isBare(w.text) {
			words[i] = textual.CommandLine([]string{w.text})
		}
	}
	return strings.Join(words, " ")
}

// isBare reports whether an argument needs no quotes.
func isBare(text string) bool {
	needsQuotes := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,+@%=", r)
	}
	return text != "" && text[0] != '=' && !strings.ContainsFunc(text, needsQuotes)
}

// parseLine reads a command line as Bash does. The agents also run lines with sh and zsh, so whatever those read
// differently is an obstacle.
func parseLine(text string) commandLine {
	if len(text) > maxLineBytes {
		return commandLine{obstacle: "more than 64 KiB of text"}
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return commandLine{obstacle: "a syntax error (" + err.Error() + ")"}
	}

	var line commandLine
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) {
		line.obstacle = "a control character"
	}
	if readDifferently.MatchString(text) {
		line.obstacle = "text that shells read differently"
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		line.obstacle = cmp.Or(line.obstacle, obstacleIn(node))
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
			line.commands = append(line.commands, commandOf(call))
		}
		return true
	})

	if len(line.commands) == 0 {
		line.obstacle = cmp.Or(line.obstacle, "no command")
	}
	if slices.ContainsFunc(line.commands, func(c command) bool { return c[0].expands }) {
		line.obstacle = cmp.Or(line.obstacle, "a program whose name the shell expands")
	}
	return line
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// obstacleIn names what a node does besides running simple commands. An unknown node is an obstacle.
func obstacleIn(node syntax.Node) string {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.CallExpr, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.Lit:
		return ""
	case *syntax.Stmt:
		return nameIf(node.Background || node.Coprocess || node.Disown, "a job in the background")
	case *syntax.Word:
		return nameIf(hasBraceExpansion(node), "a brace expansion")
	case *syntax.SglQuoted:
		return nameIf(node.Dollar, "a $'…' string")
	case *syntax.DblQuoted:
		return nameIf(node.Dollar, `a $"…" string`)
	case *syntax.Redirect:
		return nameIf(!isHarmlessRedirection(node), "a redirection to or from a file")
	case *syntax.Assign, *syntax.DeclClause:
		return "a variable assignment"
	case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
		return "a substitution"
	case *syntax.ParamExp:
		return "a variable"
	case *syntax.Comment:
		return "a comment, which an interactive zsh would run"
	}
	return "a loop, a condition or other syntax that rules do not follow"
}

func nameIf(isObstacle bool, name string) string {
	if isObstacle {
		return name
	}
	return ""
}

func hasBraceExpansion(w *syntax.Word) bool {
	var literals []string
	for _, part := range w.Parts {
		if literal, isLiteral := part.(*syntax.Lit); isLiteral {
			literals = append(literals, literal.Value)
		}
	}
	unquoted := strings.Join(literals, "")
	return strings.Contains(unquoted, "{") && (strings.Contains(unquoted, ",") || strings.Contains(unquoted, ".."))
}

// isHarmlessRedirection is true of 2>&1, and of a redirection to or from /dev/null. It is false of &>, which sh reads
// as the end of a command, and of 10>, whose number sh reads as an argument.
func isHarmlessRedirection(r *syntax.Redirect) bool {
	if r.N != nil && !slices.Contains([]string{"0", "1", "2"}, r.N.Value) {
		return false
	}
	target := r.Word.Lit()
	switch r.Op {
	case syntax.DplOut:
		return target == "1" || target == "2"
	case syntax.RdrOut, syntax.AppOut, syntax.RdrIn:
		return target == "/dev/null"
	default:
		return false
	}
}

func commandOf(call *syntax.CallExpr) command {
	words := make(command, len(call.Args))
	for i, argument := range call.Args {
		words[i] = wordOf(argument)
	}
	return words
}

// unescapeBare removes the backslashes of unquoted text.
func unescapeBare(text string) string {
	var plain strings.Builder
	isEscape := false
	for _, r := range text {
		isEscape = r == '\\' && !isEscape
		if !isEscape {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

// unescapeQuoted removes the backslashes that are special between double quotes.
var unescapeQuoted = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`").Replace

func wordOf(parsed *syntax.Word) (w word) {
	for i, part := range parsed.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			w.text += unescapeBare(part.Value)
			w.expands = w.expands || mayExpand(part.Value, i == 0)
		case *syntax.SglQuoted:
			w.text += part.Value
		case *syntax.DblQuoted:
			w.appendQuoted(part)
		default:
			w.expands = true
		}
	}
	return w
}

func (w *word) appendQuoted(quoted *syntax.DblQuoted) {
	for _, part := range quoted.Parts {
		if literal, isLiteral := part.(*syntax.Lit); isLiteral {
			w.text += unescapeQuoted(literal.Value)
		} else {
			w.expands = true
		}
	}
}

// mayExpand reports whether unquoted text has a wildcard, a home folder, or zsh's =program. Shells disagree about a
// backslash that escapes nothing.
func mayExpand(text string, startsWord bool) bool {
	if startsWord && (strings.HasPrefix(text, "~") || strings.HasPrefix(text, "=")) {
		return true
	}
	trailingBackslashes := len(text) - len(strings.TrimRight(text, `\`))
	hasHome := strings.Contains(text, "=~") || strings.Contains(text, ":~")
	return strings.ContainsAny(text, "*?[") || hasHome || trailingBackslashes%2 == 1
}
