package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func graphsCommand() *cobra.Command {
	return group("graphs", "Store, check, delete and promote graphs", listGraphsCommand(), showGraphCommand(), createGraphCommand(),
		checkGraphCommand(), deleteGraphCommand(), promoteCommand(), demoteCommand(), schemaCommand())
}

// sourceOf takes an argument for a spec's file if it can be one, and otherwise for a graph's name.
func sourceOf(name string) (source api.Source, err error) {
	namesFile := name == "-" || strings.Contains(name, "/") || slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(name))
	if info, _ := os.Stat(name); !namesFile && (info == nil || info.IsDir()) {
		return api.Source{Graph: name}, nil
	}
	source.File = name
	source.Spec, err = readFileOrStdin(name)
	return source, usage(err)
}

func listGraphsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the stored graphs and the templates, with how their runs went", Args: cobra.NoArgs}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListGraphs.Call(ctx, caller, op.None{})
		return out.show(listed, err, func() {
			rows := [][]string{{"NAME", "KIND", "NODES", "RUNS", "GOOD", "BAD", "PROMOTION"}}
			for _, g := range listed.Graphs {
				kind, r := format.Count(g.Versions, "version"), g.Record
				if g.Template {
					kind = "template"
				}
				rows = append(rows, []string{g.Name, kind, fmt.Sprint(len(g.Nodes)), fmt.Sprint(r.Runs), fmt.Sprint(r.Good), fmt.Sprint(r.Bad), promotion(g)})
			}
			printTable(rows)
		})
	})
	return command
}

func promotion(g api.GraphChoice) string {
	switch r := g.Record; {
	case r.State == api.Promoted:
		return "promoted"
	case g.Template || r.Runs == 0 && r.State == api.Candidate:
		return ""
	case r.State == api.Candidate && r.Eligible():
		return "eligible"
	default:
		return string(r.State)
	}
}

func showGraphCommand() *cobra.Command {
	command := &cobra.Command{Use: "show <graph|template>", Short: "Print a graph's spec", Args: cobra.ExactArgs(1)}
	out, mermaid := outputOf(command), command.Flags().Bool("mermaid", false, "print a Mermaid diagram instead")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		g, err := api.GetGraph.Call(ctx, caller, api.Ref{ID: args[0]})
		return out.show(g, err, func() {
			if *mermaid {
				fmt.Print(g.Mermaid)
			} else {
				printText(api.Display([]byte(g.Spec)))
			}
		})
	})
	return command
}

func createGraphCommand() *cobra.Command {
	command := &cobra.Command{Use: "create <file|template>", Short: "Store a spec, in JSON or YAML, as the current version of its graph", Args: cobra.ExactArgs(1)}
	out := outputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		source, err := sourceOf(args[0])
		if err != nil {
			return err
		}
		g, err := api.SaveGraph.Call(ctx, caller, source)
		return out.show(g, err, func() {
			for _, warning := range g.Warnings {
				warn("warning: " + warning)
			}
			fmt.Println(g.Name, g.Version)
		})
	})
	return command
}

func checkGraphCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check <file|template|graph>", Short: "Say what would go wrong in a run, without starting one", Args: cobra.ExactArgs(1),
		Long: "Say what would go wrong in a run, without starting one. The exit code is 1 if anything would.",
	}
	out, input := outputOf(command), inputOf(command)
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		source, err := sourceOf(args[0])
		if err != nil {
			return err
		}
		if source.Input, err = input.read(); err != nil {
			return err
		}
		found, err := api.CheckGraph.Call(ctx, caller, source)
		err = out.show(found, err, func() {
			for _, finding := range found.Findings {
				fmt.Printf("%s (%s)\n", safe.Line(finding.Message), finding.Code)
			}
			if len(found.Findings) == 0 {
				fmt.Println("Nothing was found.")
			}
		})
		if err == nil && len(found.Findings) > 0 {
			err = errors.New("the check has " + format.Count(len(found.Findings), "finding"))
		}
		return err
	})
	return command
}

func deleteGraphCommand() *cobra.Command {
	command := &cobra.Command{Use: "delete <graph>", Short: "Delete a graph with all its versions; its runs stay", Args: cobra.ExactArgs(1)}
	force := command.Flags().Bool("force", false, "delete it although another graph runs it")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		_, err := api.DeleteGraph.Call(ctx, caller, api.Removal{Name: args[0], Force: *force})
		return confirm(err, "Deleted %s.", args[0])
	})
	return command
}

func promoteCommand() *cobra.Command {
	command := &cobra.Command{Use: "promote <graph>", Short: "Make a graph a template, once three of its runs are rated good", Args: cobra.ExactArgs(1)}
	var promotion api.Promotion
	command.Flags().StringVar(&promotion.Description, "description", "", "what agents are told that it does")
	command.Flags().BoolVar(&promotion.Force, "force", false, "promote it whatever its runs say")
	command.RunE = looking(func(ctx context.Context, caller op.Caller, args []string) error {
		promotion.Name = args[0]
		_, err := api.PromoteGraph.Call(ctx, caller, promotion)
		return confirm(err, "%s is now a template.", args[0])
	})
	return command
}

func demoteCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demote <template>", Short: "Withdraw a promoted template", Args: cobra.ExactArgs(1),
		RunE: looking(func(ctx context.Context, caller op.Caller, args []string) error {
			_, err := api.DemoteGraph.Call(ctx, caller, api.Ref{ID: args[0]})
			return confirm(err, "%s is no longer a template.", args[0])
		}),
	}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of a spec, for editors", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Print(graph.Schema) },
	}
}
