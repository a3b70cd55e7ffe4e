package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/owner"
	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
)

// finding is the outcome of one check. Unless the outcome is passed, the text names the fix.
type finding struct {
	Check   string `json:"check"`
	Outcome string `json:"outcome"`
	Text    string `json:"text"`
}

// The outcomes of a check. Only a fault changes the exit code.
const (
	passed = "ok"
	advice = "advice"
	fault  = "fault"
)

var outcomeSigns = map[string]string{passed: "✓", advice: "!", fault: "✗"}

// checkup collects the findings of `doctor`.
type checkup []finding

func (c *checkup) note(check, outcome, format string, args ...any) {
	*c = append(*c, finding{Check: check, Outcome: outcome, Text: fmt.Sprintf(format, args...)})
}

// noteResult notes an error as a fault. Without an error, it notes that the check passed, with a text.
func (c *checkup) noteResult(check string, err error, textIfPassed string) {
	if err != nil {
		c.note(check, fault, "%v", err)
		return
	}
	c.note(check, passed, "%s", textIfPassed)
}

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the store, the model server, the ports and your agents",
		Args:  cobra.NoArgs,
		Long: "Check the store, the model server, the ports and your agents, and name the fix for each fault.\n" +
			"The exit code is 1 if there is any.",
	}
	out := outputOf(command)
	probe := command.Flags().Bool("probe", false, "also make five small real calls to the model, and report what works")
	command.RunE = func(command *cobra.Command, _ []string) error {
		findings := runChecks(command, *probe)
		err := show(out, findings, nil, printFindings)
		if faults := countFaults(findings); faults > 0 {
			return errors.New("found " + format.Count(faults, "fault"))
		}
		return err
	}
	return command
}

func runChecks(command *cobra.Command, probe bool) []finding {
	var c checkup
	folder, err := folderOf(command, "cli")
	folder.Notify = func(notice string) { c.note("Mimir", advice, "%s", notice) }
	c.noteResult("Settings", err, settings.File())
	if err == nil {
		if _, err := themes.Load(folder.Settings.Theme, settings.ThemeFolder()); err != nil {
			c.note("Theme", fault, "%v", err)
		}
		c.checkEngine(command.Context(), folder, probe)
	}
	c.checkAgents(folder.Settings)
	return c
}

func printFindings(findings []finding) {
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{outcomeSigns[f.Outcome], f.Check, f.Text})
	}
	printTable(rows)
}

func countFaults(findings []finding) (count int) {
	for _, f := range findings {
		if f.Outcome == fault {
			count++
		}
	}
	return count
}

func (c *checkup) checkEngine(ctx context.Context, folder owner.Folder, probe bool) {
	s := folder.Settings
	conn, err := folder.Connect(ctx, owner.Inspect)
	if err != nil {
		c.note("Store", fault, "%v", err)
		return
	}
	defer conn.Close(ctx, false) // the checks wrote nothing, so an error loses nothing

	c.checkStore(ctx, conn, s.DataDir)
	models, _ := api.ListModels.Call(ctx, conn, op.None{}) // its outcome shows in the status
	status, err := api.GetStatus.Call(ctx, conn, op.None{})
	if err != nil {
		c.note("Store", fault, "%v", err)
		return
	}
	if status.WriteFault != "" {
		c.note("Store", fault, "the last write failed: %s", status.WriteFault)
	}

	status.Endpoint = withModel(status.Endpoint, s.Overrides[settings.Model])
	c.checkModel(status.Endpoint, models.Models)
	if probe && status.Endpoint.Problem == nil {
		c.probeModel(ctx, conn, status.Endpoint)
	}
	c.checkServers(ctx, conn, status.Endpoint, s.Endpoints)

	c.checkIndex(ctx, conn, status.Embedding)
	c.checkHistory(ctx, conn)
	c.checkCodeMode(ctx, conn)
	c.checkOutsideServers(ctx, conn)
	c.checkPort(ctx, status, "MCP port", settings.Port, s.Port, status.HTTP)
	c.checkPort(ctx, status, "Memory port", settings.EngramPort, s.EngramPort, status.Engram)
	c.note("Clients", passed, "%s connected", format.Count(status.Clients, "agent"))
}

// withModel returns the owner's endpoint as it would be with the model that this command was given, if any.
func withModel(endpoint api.Endpoint, model string) api.Endpoint {
	if model == "" || model == endpoint.Model {
		return endpoint
	}
	endpoint.Model = model
	if endpoint.Problem != nil && endpoint.Problem.Code == api.CodeNoModel {
		endpoint.Problem = nil // it was about the owner's default model
	}
	return endpoint
}

func (c *checkup) checkServers(
	ctx context.Context, caller op.Caller, current api.Endpoint, configured []engine.EndpointConfig,
) {
	servers, _ := api.ListServers.Call(ctx, caller, op.None{}) // it fails only if reading the status did
	for _, server := range servers.Servers {
		if server.Problem != nil && current.Problem == nil {
			c.note("Endpoint", fault, "%s: %s", server.Name, server.Problem.Message)
		}
		for _, learnt := range server.Learnt {
			c.note("Learnt", passed, "%s", format.Join(server.Name, learnt.String()))
		}
	}
	for _, endpoint := range configured {
		if endpoint.KeyVariable != "" && endpoint.APIKey == "" {
			c.note("Endpoint", advice, "%s takes its key from %s, which is not set here", endpoint.Name, endpoint.KeyVariable)
		}
	}
}

// leastFreeBytes is about what the store's write-ahead log grows to.
const leastFreeBytes = 16 << 20

func (c *checkup) checkStore(ctx context.Context, caller op.Caller, folder string) {
	health, err := api.CheckStore.Call(ctx, caller, op.None{})
	c.noteResult("Store", err, folder)
	for _, id := range health.LostKeys {
		c.note("Store", advice, "some runs were signed with the key %s, which Mimir does not have; "+
			"name its file with --%s to verify, resume or fork them", id, settings.IntegrityKey)
	}
	for _, id := range health.LostFilterKeys {
		c.note("Store", advice, "texts were redacted under the key %s, which Mimir does not have, "+
			"so they can be stored again; name its file with --%s, or redact them again", id, settings.IntegrityKey)
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(folder, &disk) == nil && float64(disk.Bavail)*float64(disk.Bsize) < leastFreeBytes {
		c.note("Store", fault, "its disk has under %d MiB left; free some space", leastFreeBytes>>20)
	}
	if info, err := os.Stat(folder); err == nil && info.Mode().Perm()&0o077 != 0 {
		c.note("Store", advice, "other users can look into the data folder; run `chmod 700 %s`", folder)
	}
}

func (c *checkup) checkModel(endpoint api.Endpoint, models []api.Model) {
	if problem := endpoint.Problem; problem != nil && problem.Code != api.CodeNoModel {
		c.note("Endpoint", fault, "%s. Only graphs need one", problem.Message)
		return
	}
	c.note("Endpoint", passed, "%s", format.Join(endpoint.URL, endpoint.Provider))
	isListed := slices.ContainsFunc(models, func(listed api.Model) bool {
		return listed.Name == endpoint.Model || listed.Name == endpoint.Model+":latest"
	})
	switch {
	case endpoint.Problem != nil:
		c.note("Model", fault, "%s", endpoint.Problem.Message)
	case isListed:
		c.note("Model", passed, "%s, of %s", endpoint.Model, format.Count(len(models), "chat model"))
	default:
		c.note("Model", advice, "the server does not list %s; `mimir-tui doctor --probe` shows whether it answers",
			endpoint.Model)
	}
	if endpoint.InTurn {
		c.note("Model", advice, "%s", api.InTurnAdvice)
	}
}

func (c *checkup) probeModel(ctx context.Context, caller op.Caller, endpoint api.Endpoint) {
	fmt.Fprintf(os.Stderr, "Making five small calls to %s at %s. A paid server bills them.\n",
		safe.Line(endpoint.Model), endpoint.URL)
	probe, err := api.ProbeModel.Call(ctx, caller, api.ModelName{Name: endpoint.Model})
	if err != nil {
		c.note("Probe", fault, "%v", err)
	}
	for _, result := range probe.Results {
		switch {
		case result.Problem != "":
			c.note(result.Feature, fault, "%s", result.Problem)
		case result.Caveat != "":
			c.note(result.Feature, advice, "works, but %s", result.Caveat)
		default:
			c.note(result.Feature, passed, "works")
		}
	}
}

func (c *checkup) checkIndex(ctx context.Context, caller op.Caller, embedding api.Embedding) {
	// Only a search shows whether the embedding model answers now; the status does not while nothing is queued.
	found, _ := api.SearchMemory.Call(ctx, caller, api.Search{Query: "doctor", Limit: 1}) // the store was checked above
	if found.FellBack {
		c.note("Embedding", fault, "%s", found.Caveat)
	} else {
		c.note("Embedding", passed, "%s", format.EmbeddingStatus(embedding))
	}
	listed, _ := api.ListFolders.Call(ctx, caller, op.None{})
	for _, f := range listed.Folders {
		if f.Problem != nil {
			c.note("Folder", fault, "%s: %s", f.Path, f.Problem.Message)
		}
	}
}

func (c *checkup) checkCodeMode(ctx context.Context, caller op.Caller) {
	const check = "Code mode"
	mode, err := api.GetCodeMode.Call(ctx, caller, op.None{})
	switch {
	case err != nil:
		c.note(check, fault, "%v", err)
	case !mode.Enabled:
		c.note(check, passed, "off")
	case mode.PctxProblem != "":
		c.note(check, advice, "%s, so scripts run in Mimir's own sandbox; start it, or unset PCTX_URL", mode.PctxProblem)
	case mode.Pctx != "":
		c.note(check, passed, "scripts go to the pctx at %s", mode.Pctx)
	case mode.Checker == "":
		c.note(check, advice, "scripts run with no check of their types; "+
			"for that, `npm install -g typescript`, with tsc on Mimir's PATH")
	default:
		c.note(check, passed, "types are checked by %s", mode.Checker)
	}
}

func (c *checkup) checkPort(ctx context.Context, status api.Status, check, flag string, port int, open api.Listener) {
	switch {
	case open.Problem != "":
		c.note(check, fault, "%s", open.Problem)
	case open.URL != "":
		c.note(check, passed, "%s", open.URL)
	case port == settings.NoPort || status.PID != 0:
		c.note(check, passed, "off")
	default:
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
		c.noteResult(check, owner.ExplainPort(err, flag, port), fmt.Sprintf("%d is free; Mimir is not running", port))
		if err == nil {
			_ = listener.Close()
		}
	}
}
