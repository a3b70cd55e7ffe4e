package agent

import (
	"embed"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"mimir/engine/api"
)

//go:embed preambles/*.md
var builtIn embed.FS

// The kinds of agent, each with a preamble of that name.
const (
	worker   = "worker"
	reviewer = "reviewer"
	planner  = "planner"
)

// Preambles lists the built-in ones, each with the file that would override it.
func Preambles(folder string) (all []api.Preamble) {
	for _, kind := range []string{worker, reviewer, planner} {
		all = append(all, preambleOf(folder, kind))
	}
	return all
}

func preambleOf(folder, kind string) api.Preamble {
	text, _ := builtIn.ReadFile("preambles/" + kind + ".md") // each kind has one
	return api.Preamble{Kind: kind, File: filepath.Join(folder, "preambles", kind+".md"), BuiltIn: string(text)}
}

var codePassage = regexp.MustCompile(`(?s)<!-- with code mode -->[ \t]*\n?(.*?)<!-- end -->[ \t]*\n?`)

// preamble reads the user's file each time, so that an edit needs no restart.
func (r Runner) preamble(kind, role string, withCode bool) (string, error) {
	p := preambleOf(r.ConfigDir, kind)
	text, err := api.ReadFile(p.File)
	if errors.Is(err, fs.ErrNotExist) || r.ConfigDir == "" {
		text = p.BuiltIn
		err = nil
	}
	kept := ""
	if withCode {
		kept = "$1"
	}
	text = codePassage.ReplaceAllString(text, kept)
	if role != "" {
		role = "Your role: " + role
	}
	if !strings.Contains(text, "{role}") {
		text += "\n{role}"
	}
	return strings.TrimSpace(strings.ReplaceAll(text, "{role}", role)), err
}
