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

// A pctx has this long to answer, and then that long for a script.
const pctxGreeting, pctxTime = 3 * time.Second, 5 * time.Minute

// Pctx is a session with another program that runs scripts.
type Pctx struct {
	session *sdk.ClientSession
	tool    string
}

// DialPctx reaches the pctx at a base address. Close it when done.
func DialPctx(ctx context.Context, base string) (*Pctx, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pctxGreeting, errors.New("no answer"))
	defer cancel()
	transport := &sdk.StreamableClientTransport{Endpoint: strings.TrimSuffix(strings.TrimRight(base, "/"), "/mcp") + "/mcp", DisableStandaloneSSE: true, MaxRetries: -1}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "mimir"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	listed, err := session.ListTools(ctx, nil)
	for _, name := range []string{"execute_typescript", "execute"} {
		if err == nil && slices.ContainsFunc(listed.Tools, func(t *sdk.Tool) bool { return t.Name == name }) {
			return &Pctx{session, name}, nil
		}
	}
	_ = session.Close()
	return nil, cmp.Or(err, errors.New("it has no tool that runs scripts; since 0.3 that is `pctx mcp start`"))
}

// Close ends the session.
func (p *Pctx) Close() { _ = p.session.Close() }

var (
	declaresRun = regexp.MustCompile(`(?m)^\s*(?:export\s+)?(?:(?:async\s+)?function\s+run\s*\(|(?:const|let)\s+run\s*=)`)
	// pctx wants an argument for every function.
	bareCall = regexp.MustCompile(`\b(Mimir\.\w+)\(\s*\)`)
	report   = regexp.MustCompile("(?s)^\\s*Code Executed Successfully: (\\w+).*?# Return Value\\s*```json\n(.*?)\n```\\s*# STDOUT(.*?)\n# STDERR(.*)$")
)

type pctxOutcome struct {
	Success        *bool
	Stdout, Stderr string
	Output         json.RawMessage
}

// Run returns a script's result as JSON.
func (p *Pctx) Run(ctx context.Context, source string, input json.RawMessage, log func(api.LogLine)) (json.RawMessage, error) {
	if source = bareCall.ReplaceAllString(source, "$1({})"); !declaresRun.MatchString(source) {
		source = "async function run() { " + source + "\n}"
	}
	if len(input) > 0 && string(input) != "null" {
		source += fmt.Sprintf("\nconst input: any = JSON.parse(%s);", jsonval.Encode(string(input)))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pctxTime, fault(api.CodeScriptLimit, 0, "pctx did not finish the script within %s", pctxTime))
	defer cancel()
	reply, err := p.session.CallTool(ctx, &sdk.CallToolParams{Name: p.tool, Arguments: map[string]string{"code": source}})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(op.Errorf(api.CodeScriptFailed, "pctx could not run it: %v", err)))
	}
	outcome := outcomeOf(reply)
	if text := strings.TrimSpace(outcome.Stdout); text != "" {
		log(api.LogLine{Text: textual.ShortenMiddle(text, outputBytes)})
	}
	switch text := textual.ShortenMiddle(strings.TrimSpace(outcome.Stderr), outputBytes); {
	case outcome.Success == nil || !*outcome.Success:
		return nil, op.Errorf(api.CodeScriptFailed, "%s", cmp.Or(text, "pctx gave no reason"))
	case text != "":
		log(api.LogLine{Text: text, IsError: true})
	}
	if len(outcome.Output) > outputBytes || len(outcome.Output) > 0 && !json.Valid(outcome.Output) {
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
		return pctxOutcome{Success: new(parts[1] == "true"), Output: json.RawMessage(parts[2]), Stdout: parts[3], Stderr: parts[4]}
	}
	return outcome
}
