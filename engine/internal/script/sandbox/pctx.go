package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// How long a pctx has to answer at all, and to run a script.
const (
	pctxDialTimeout   = 3 * time.Second
	pctxScriptTimeout = 5 * time.Minute
)

// Pctx is a session with another program that runs scripts.
type Pctx struct {
	session *sdk.ClientSession
	tool    string
}

// DialPctx reaches the pctx at a base address. Close it when done.
func DialPctx(ctx context.Context, base string) (*Pctx, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pctxDialTimeout, errors.New("no answer"))
	defer cancel()
	endpoint := strings.TrimSuffix(strings.TrimRight(base, "/"), "/mcp") + "/mcp"
	transport := &sdk.StreamableClientTransport{Endpoint: endpoint, DisableStandaloneSSE: true, MaxRetries: -1}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "mimir"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	tool, err := scriptToolOf(ctx, session)
	if err != nil {
		_ = session.Close()
		return nil, err
	}
	return &Pctx{session: session, tool: tool}, nil
}

// scriptToolOf returns the name of the tool that runs scripts, which differs between versions of pctx.
func scriptToolOf(ctx context.Context, session *sdk.ClientSession) (string, error) {
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return "", err
	}
	for _, name := range []string{"execute_typescript", "execute"} {
		if slices.ContainsFunc(listed.Tools, func(tool *sdk.Tool) bool { return tool.Name == name }) {
			return name, nil
		}
	}
	return "", errors.New("it has no tool that runs scripts; since 0.3 that is `pctx mcp start`")
}

// Close ends the session.
func (p *Pctx) Close() { _ = p.session.Close() }

var (
	declaresRun = regexp.MustCompile(`(?m)^\s*(?:export\s+)?(?:(?:async\s+)?function\s+run\s*\(|(?:const|let)\s+run\s*=)`)
	// pctx wants an argument for every function.
	bareCall = regexp.MustCompile(`\b(Mimir\.\w+)\(\s*\)`)
	report   = regexp.MustCompile("(?s)^\\s*Code Executed Successfully: (\\w+).*?" +
		"# Return Value\\s*```json\n(.*?)\n```\\s*# STDOUT(.*?)\n# STDERR(.*)$")
)

type pctxOutcome struct {
	Success        *bool
	Stdout, Stderr string
	Output         json.RawMessage
}

// forPctx returns a script in the form that pctx runs, with its input.
func forPctx(source string, input json.RawMessage) string {
	source = bareCall.ReplaceAllString(source, "$1({})")
	if !declaresRun.MatchString(source) {
		source = "async function run() { " + source + "\n}"
	}
	if len(input) > 0 && string(input) != "null" {
		source += fmt.Sprintf("\nconst input: any = JSON.parse(%s);", jsonval.Encode(string(input)))
	}
	return source
}

// Run returns a script's result as JSON.
func (p *Pctx) Run(
	ctx context.Context, source string, input json.RawMessage, log func(api.LogLine),
) (json.RawMessage, error) {
	tooSlow := fault(api.CodeScriptLimit, 0, "pctx did not finish the script within %s", pctxScriptTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, pctxScriptTimeout, tooSlow)
	defer cancel()
	arguments := map[string]string{"code": forPctx(source, input)}
	reply, err := p.session.CallTool(ctx, &sdk.CallToolParams{Name: p.tool, Arguments: arguments})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, op.Errorf(api.CodeScriptFailed, "pctx could not run it: %v", err)
	}

	outcome := outcomeOf(reply)
	stdout := textual.ShortenMiddle(strings.TrimSpace(outcome.Stdout), outputBytes)
	stderr := textual.ShortenMiddle(strings.TrimSpace(outcome.Stderr), outputBytes)
	if stdout != "" {
		log(api.LogLine{Text: stdout})
	}
	if outcome.Success == nil || !*outcome.Success {
		return nil, op.Errorf(api.CodeScriptFailed, "%s", cmp.Or(stderr, "pctx gave no reason"))
	}
	if stderr != "" {
		log(api.LogLine{Text: stderr, IsError: true})
	}
	if len(outcome.Output) > outputBytes || (len(outcome.Output) > 0 && !json.Valid(outcome.Output)) {
		return nil, op.Errorf(api.CodeScriptFailed, "the result that pctx gave is over 1 MiB, or is not JSON")
	}
	return json.RawMessage(cmp.Or(string(outcome.Output), "null")), nil
}

// outcomeOf goes by the structured reply, which only some versions give, and else by the report. Not all set isError.
func outcomeOf(reply *sdk.CallToolResult) (outcome pctxOutcome) {
	if json.Unmarshal(jsonval.Encode(reply.StructuredContent), &outcome) == nil && outcome.Success != nil {
		return outcome
	}
	for _, content := range reply.Content {
		if text, isText := content.(*sdk.TextContent); isText {
			outcome.Stderr += text.Text
		}
	}
	if parts := report.FindStringSubmatch(outcome.Stderr); parts != nil {
		return pctxOutcome{
			Success: new(parts[1] == "true"), Output: json.RawMessage(parts[2]), Stdout: parts[3], Stderr: parts[4],
		}
	}
	return outcome
}
