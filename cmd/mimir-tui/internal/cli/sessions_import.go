package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/ui/format"
)

// transcriptImport is one use of `sessions import`.
type transcriptImport struct {
	api.HistoryImport
	out               output
	yes, dryRun, stop bool
}

func importSessionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import",
		Short: "Import your coding agents' transcripts, and follow them from then on",
		Long: "Show which transcripts Claude Code, Codex, Pi, Gemini CLI and OpenCode have on this machine, and ask\n" +
			"whether to import them. Mimir then follows them as they grow. It never changes one.",
		Args:    cobra.NoArgs,
		Example: "  mimir-tui sessions import\n  mimir-tui sessions import --yes --leave-out payroll",
	}
	in := &transcriptImport{out: outputOf(command)}
	flags := command.Flags()
	flags.BoolVarP(&in.yes, "yes", "y", false, "import without asking")
	flags.BoolVar(&in.dryRun, "dry-run", false, "only show what there is")
	flags.StringSliceVar(&in.LeaveOut, "leave-out", nil, "a `project` of which nothing is to be kept from now on")
	flags.BoolVar(&in.Again, "again", false, "read each transcript from its start; nothing is stored twice")
	flags.BoolVar(&in.stop, "stop", false, "stop following the transcripts; what was imported stays")
	command.MarkFlagsMutuallyExclusive("stop", "again")
	command.MarkFlagsMutuallyExclusive("stop", "dry-run")
	command.MarkFlagsMutuallyExclusive("stop", "leave-out")
	command.RunE = in.run
	return command
}

func (in *transcriptImport) run(command *cobra.Command, _ []string) error {
	if in.stop {
		return withStore(stopFollowing)(command, nil)
	}
	found, err := findTranscripts(command)
	if err != nil {
		return err
	}
	if !*in.out.json {
		printTranscripts(found)
	}

	hasAgreed := in.yes || len(format.Unfollowed(found)) == 0
	switch {
	case in.dryRun, len(found.Agents) == 0 && !in.yes:
		return show(in.out, found, nil, func(api.History) {})
	case hasAgreed:
	case !isInteractive():
		printErr := show(in.out, found, nil, func(api.History) {})
		return errors.Join(printErr, errors.New("nothing was imported, since there is no terminal to ask on; --yes imports"))
	case !askYesOrNo("\n" + format.WhatImportDoes + "\nImport them?"):
		warn("nothing was imported")
		return nil
	}
	return withOwner(in.importAll)(command, nil)
}

// warnOfWhatStays says that leaving a project out deletes nothing, if its sessions are already on the board.
func warnOfWhatStays(ctx context.Context, caller op.Caller, project string) {
	stored, err := api.PruneHistory.Call(ctx, caller, api.HistoryPrune{Project: project, Before: time.Now()})
	if err != nil || stored.Sessions == 0 { // the import has succeeded either way
		return
	}
	prune := textual.CommandLine([]string{"mimir-tui", "sessions", "prune", "--project", project, "--older-than", "0d"})
	warn(fmt.Sprintf("Mimir still has the history of %s of %s; `%s` deletes it",
		format.Count(stored.Sessions, "session"), project, prune))
}

func stopFollowing(ctx context.Context, caller op.Caller, _ []string) error {
	_, err := api.StopFollowing.Call(ctx, caller, op.None{})
	return printIfOK(err, "No transcripts are followed now. `mimir-tui sessions prune` deletes what was imported.")
}

func findTranscripts(command *cobra.Command) (found api.History, _ error) {
	describe := func(ctx context.Context, caller op.Caller, _ []string) (err error) {
		found, err = api.GetHistory.Call(ctx, caller, op.None{})
		return err
	}
	err := withStore(describe)(command, nil)
	return found, err
}

func printTranscripts(found api.History) {
	if len(found.Agents) == 0 {
		printLine("No coding agent has a transcript on this machine.")
		return
	}
	rows := [][]string{{"AGENT", "FILES", "SIZE", "SINCE", "IN", ""}}
	for _, agent := range found.Agents {
		rows = append(rows, []string{
			agent.Title, fmt.Sprint(agent.Transcripts), format.Size(agent.Bytes), agent.Oldest.Local().Format(time.DateOnly),
			strings.Join(agent.Folders, ", "), format.If(agent.Followed, "followed"),
		})
	}
	printTable(rows)
}

func (in *transcriptImport) importAll(ctx context.Context, caller op.Caller, _ []string) error {
	progressOf := func(status api.Status) *api.Progress { return status.ImportingHistory }
	stop := showImportProgress(ctx, caller, "transcripts", progressOf)
	report, err := api.ImportHistory.Call(ctx, caller, in.HistoryImport)
	stop()
	if err == nil {
		for _, project := range in.LeaveOut {
			warnOfWhatStays(ctx, caller, project)
		}
	}
	return show(in.out, report, err, func(report api.HistoryImported) {
		printText(format.HistoryImportReport(report))
		printLine("Mimir follows the transcripts from now on. `mimir-tui sessions search QUESTION` searches them.")
	})
}

// offerImport follows the set-up of an agent that has transcripts. A --yes that was meant for the set-up is no
// agreement.
func offerImport(command *cobra.Command, agent host.Host, mayAsk bool) error {
	recording, isRecording := agent.(host.Recording)
	hasTranscripts := func(folder string) bool { return len(host.FilesIn(folder, recording.TranscriptPatterns())) > 0 }
	if !isRecording || !slices.ContainsFunc(recording.HistoryFolders(os.Environ()), hasTranscripts) {
		return nil
	}
	found, err := findTranscripts(command)
	unfollowed := format.Unfollowed(found)
	if err != nil || len(unfollowed) == 0 {
		return err
	}

	offer := "Mimir can also search " + format.TranscriptsOf(unfollowed) + "."
	if !mayAsk || !askYesOrNo("\n"+offer+"\n"+format.WhatImportDoes+"\nImport them?") {
		warn(format.If(!mayAsk, offer+" ") + "`mimir-tui sessions import` imports them.")
		return nil
	}
	in := transcriptImport{out: output{json: new(false)}}
	return withOwner(in.importAll)(command, nil)
}

func pruneSessionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "prune --older-than <age>",
		Short: "Delete the history of old sessions, after a preview",
		Long: "Count the sessions that were last active longer ago. With --yes, delete their replies, calls, results and\n" +
			"usage, and never import those again. Notes, and the prompts and summaries in Memory, stay.",
		Args:    cobra.NoArgs,
		Example: "  mimir-tui sessions prune --older-than 90d --yes",
	}
	out := outputOf(command)
	var prune api.HistoryPrune
	flags := command.Flags()
	olderThan := flags.String("older-than", "", "an `age` such as 12h, 30d or 8w")
	flags.StringVar(&prune.Project, "project", "", "only this project")
	flags.BoolVarP(&prune.Delete, "yes", "y", false, "delete it")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		age, err := parseAge("older-than", *olderThan)
		if err != nil {
			return usageError(err)
		}
		prune.Before = time.Now().Add(-age)
		pruned, err := api.PruneHistory.Call(ctx, caller, prune)
		return show(out, pruned, err, func(pruned api.HistoryPruned) { printPrunedHistory(pruned, prune.Before) })
	})
	return command
}

func printPrunedHistory(pruned api.HistoryPruned, before time.Time) {
	which := "the history of " + format.Count(pruned.Sessions, "session") + " last active before " + format.Moment(before)
	if pruned.Deleted {
		printLine("Deleted %s.", which)
	} else {
		printLine("Nothing was deleted. --yes deletes %s.", which)
	}
}
