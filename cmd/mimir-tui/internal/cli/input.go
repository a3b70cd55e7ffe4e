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
		typed: command.Flags().String("input", "", "the input: a JSON object or array, or any text"),
		file:  command.Flags().String("input-file", "", "read the input from a file: JSON, JSON Lines or text; - is stdin"),
	}
	command.MarkFlagsMutuallyExclusive("input", "input-file")
	return in
}

func (in input) isGiven() bool { return *in.typed != "" || *in.file != "" }

// read returns the input as JSON.
func (in input) read() (text string, err error) {
	if *in.file != "" {
		text, err = readInputFile(*in.file)
	} else {
		text, err = api.ParseInput(*in.typed)
	}
	return text, usageError(err)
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

// stdin reads standard input, and ends the program on Ctrl-C. Otherwise Ctrl-C would only cancel a context, and the
// read would go on blocking.
type stdin struct{}

func (stdin) Read(into []byte) (int, error) {
	interrupted, stop := interruptible(context.Background())
	defer stop()
	stopWatching := context.AfterFunc(interrupted, func() { os.Exit(exitInterrupted) })
	defer stopWatching()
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

// firstOr returns a command's optional argument, or fallback if it was left out.
func firstOr(args []string, fallback string) string {
	if len(args) == 0 {
		return fallback
	}
	return args[0]
}
