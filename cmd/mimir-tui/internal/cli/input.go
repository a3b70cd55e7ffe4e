package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/engine/api"
)

// input is the two flags that give a run its input.
type input struct{ typed, file *string }

func inputOf(command *cobra.Command) input {
	in := input{
		command.Flags().String("input", "", "the input: a JSON object or array, or any text"),
		command.Flags().String("input-file", "", "read the input from a file: JSON, JSON Lines or text; - is stdin"),
	}
	command.MarkFlagsMutuallyExclusive("input", "input-file")
	return in
}

// read returns the input as JSON.
func (in input) read() (text string, err error) {
	if *in.file != "" {
		text, err = readInputFile(*in.file)
	} else {
		text, err = api.ParseInput(*in.typed)
	}
	return text, usage(err)
}

// readInputFile returns a file as an input. Its name says whether it must be JSON, or may be any text.
func readInputFile(name string) (string, error) {
	text, err := readFileOrStdin(name)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(text) == "" {
		return "", fmt.Errorf("the input file %s is empty; to run with no input, leave --input-file out", name)
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json":
		if json.Valid([]byte(text)) {
			return text, nil
		}
		return readJSONLines(name, text)
	case ".jsonl", ".ndjson":
		if strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text)) { // it is the array already
			return text, nil
		}
		return readJSONLines(name, text)
	case ".txt", ".log", ".md":
		if !json.Valid([]byte(text)) {
			return api.TextInput(text), nil
		}
	}
	return api.ParseInput(text)
}

func readJSONLines(name, text string) (string, error) {
	list, err := api.JSONLines(text)
	if err != nil {
		return "", fmt.Errorf("%s is not valid JSON (%w); fix it, or name it .txt to pass it as text", name, err)
	}
	return list, nil
}

func readFileOrStdin(name string) (string, error) {
	if name == "-" {
		return api.ReadText("stdin", stdin{})
	}
	return api.ReadFile(name)
}

// stdin ends the program on Ctrl-C, which otherwise only cancels a context that no read looks at.
type stdin struct{}

func (stdin) Read(into []byte) (int, error) {
	interrupted, stop := interruptible(context.Background())
	defer stop()
	defer context.AfterFunc(interrupted, func() { os.Exit(exitInterrupted) })()
	return os.Stdin.Read(into)
}

func isInteractive() bool { return term.IsTerminal(os.Stdin.Fd()) }

// answers is shared by all questions, so that what was typed ahead is not lost.
var answers = bufio.NewReader(stdin{})

func askYesOrNo(question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := answers.ReadString('\n') // no answer is a no
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y")
}
