package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/op"
)

type forkOptions struct {
	*followOptions
	values, valueFiles []string
	prompt, promptFile string
}

func forkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fork <id> <step>",
		Short: "Run again from a step, with another value, prompt or model",
		Args:  cobra.ExactArgs(2),
		Long: "Start a run that does one step again, and every step that depends on it. The rest are\n" +
			"reused with no model call. --prompt and --model apply to that step alone. It prints and\n" +
			"exits as `run` does.",
		Example: "  mimir-tui runs fork 3fa9 judge --model llama3.1:8b\n" +
			"  mimir-tui runs fork 3fa9 refine --set critique='Too long; halve it.'",
	}
	o := &forkOptions{followOptions: followOptionsOf(command)}
	flags := command.Flags()
	flags.StringArrayVar(&o.values, "set", nil, "give a key a value, as key=value: text for a string, otherwise JSON")
	flags.StringArrayVar(&o.valueFiles, "set-file", nil, "give a key a file's text, as key=path")
	flags.StringVar(&o.prompt, "prompt", "", "the step's prompt, which may hold {placeholders}")
	flags.StringVar(&o.promptFile, "prompt-file", "", "read the prompt from a file; - is stdin")
	command.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	command.RunE = func(command *cobra.Command, args []string) error {
		model := command.Flag(settings.Model).Value.String()
		fork := api.Fork{RunID: args[0], Step: args[1], Prompt: o.prompt, Model: model}
		if err := o.read(&fork); err != nil {
			return usageError(err)
		}
		return o.follow(command, func(ctx context.Context, caller op.Caller) (api.Run, error) {
			return api.ForkRun.Call(ctx, caller, fork)
		})
	}
	return command
}

// read adds the prompt file and the new values to a fork.
func (o *forkOptions) read(fork *api.Fork) error {
	if o.promptFile != "" {
		text, err := readFileOrStdin(o.promptFile)
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			return errors.New("the prompt file is empty; to keep the prompt, leave --prompt-file out")
		}
		fork.Prompt = strings.TrimRight(text, "\n")
	}

	for _, assignment := range o.values {
		key, text, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		fork.Values = append(fork.Values, api.Edit{Key: key, Text: text})
	}
	for _, assignment := range o.valueFiles {
		key, path, err := splitAssignment(assignment)
		if err != nil {
			return err
		}
		text, err := readFileOrStdin(path)
		if err != nil {
			return err
		}
		fork.Values = append(fork.Values, api.Edit{Key: key, Text: text})
	}
	return nil
}

func splitAssignment(assignment string) (key, value string, _ error) {
	key, value, found := strings.Cut(assignment, "=")
	if !found || key == "" {
		return "", "", fmt.Errorf("%.40q names no key; write it as key=value", assignment)
	}
	return key, value, nil
}
