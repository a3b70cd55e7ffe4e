package node

import (
	"cmp"
	"context"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/agent"
	"mimir/engine/internal/run"
	"mimir/engine/internal/script"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// requireAllowed refuses a node that does the work of a tool which the run's starter may not call.
func requireAllowed(s *run.Step, tool op.Info) error {
	if agent.Origin(s, "").IsBarredFrom(tool) {
		return op.Errorf(op.CodeForbidden, "whoever started this run may not call %[2]s, so it cannot run a %[1]s node",
			s.Node().Type, tool.Name)
	}
	return nil
}

// The tools whose work a code node, and an agent, task or shell node, do.
var (
	codeTool   = op.Info{Name: api.RunCodeTool, Toolset: api.ToolsetCode}
	agentsTool = op.Info{Name: "execute_workflow", Toolset: api.ToolsetAgents}
)

func (services Services) runCode(ctx context.Context, s *run.Step, config *graph.Code) error {
	s.Fail(requireAllowed(s, codeTool))
	input, _ := read(s, config.InputKey)
	request := api.RunScriptRequest{Source: config.Source, Template: config.Template, Input: string(jsonval.Encode(input))}
	value, err := services.Agents.RunScript(ctx, s, script.Request{RunScriptRequest: request})
	answer(s, config.OutputKey, value)
	return err
}

func (services Services) runAgent(ctx context.Context, s *run.Step, config *graph.Agent) error {
	s.Fail(requireAllowed(s, agentsTool))
	filled := *config
	filled.Host = renderHost(s, config.Host, config.InputKey)
	filled.System = render(s, config.System, config.InputKey)
	filled.Prompt = render(s, cmp.Or(s.Amendment().Prompt, config.Prompt), config.InputKey)
	if err := checkPrompt(s, filled.Prompt); err != nil {
		return err
	}

	reply, err := services.Agents.RunAgent(ctx, s, filled)
	if err != nil {
		return err
	}
	value, err := parseAnswer(s, reply, &graph.LLM{})
	if op.HasCode(err, op.CodeTooLarge) {
		return err
	}
	if err != nil { // the work is done, so even a blank reply, such as an empty list, is kept as text
		value = reply
	}
	answer(s, config.OutputKey, value)
	return nil
}

// renderHost fills in the name of a host. A placeholder that is empty leaves the choice to the settings.
func renderHost(s *run.Step, host, inputKey string) string {
	return strings.TrimSpace(render(s, host, inputKey))
}

func (services Services) runShell(ctx context.Context, s *run.Step, config *graph.Shell) error {
	s.Fail(requireAllowed(s, agentsTool))
	filled := *config
	if config.CommandInput != "" {
		command, _ := jsonval.Member(s.Request().Input.Any, config.CommandInput)
		filled.Command, _ = command.(string)
	}
	if strings.TrimSpace(filled.Command) == "" {
		return op.Errorf(api.CodeKeyNotSupplied, "the run's input must have the command as the text %s", config.CommandInput)
	}
	filled.Stdin = render(s, config.Stdin, config.InputKey)
	filled.Env = map[string]string{}
	for name, value := range config.Env {
		filled.Env[name] = render(s, value, config.InputKey)
	}

	result, err := services.Agents.RunShell(ctx, s, filled)
	if err != nil {
		return err
	}
	value, err := jsonval.Decode(jsonval.Encode(result))
	answer(s, config.OutputKey, value)
	return err
}

func (services Services) runTask(ctx context.Context, s *run.Step, config *graph.Task) error {
	if err := requireAllowed(s, agentsTool); err != nil {
		return err
	}
	if result, kept := s.Request().Kept[s.Path()]; kept {
		s.Change(graph.VerbMerge, graph.ResultsKey, map[string]any{s.Node().ID: result.Any})
		return nil
	}

	result, err := services.Agents.RunTask(ctx, s, config)
	if err != nil {
		return err
	}
	value, err := jsonval.Decode(jsonval.Encode(result))
	s.Change(graph.VerbMerge, graph.ResultsKey, map[string]any{s.Node().ID: value})
	return err
}

func (services Services) runPlanner(ctx context.Context, s *run.Step, config *graph.Planner) error {
	request := render(s, cmp.Or(s.Amendment().Prompt, config.Prompt), config.InputKey)
	if err := checkPrompt(s, request); err != nil {
		return err
	}
	filled := *config
	filled.Host = renderHost(s, config.Host, config.InputKey)
	if filled.Host != "" {
		s.Fail(requireAllowed(s, agentsTool))
	}
	list, err := services.Agents.Plan(ctx, s, request, filled)
	answer(s, config.OutputKey, list)
	return err
}

func runTaskList(ctx context.Context, s *run.Step, config *graph.TaskList) error {
	list, _ := read(s, config.InputKey)
	results, err := s.Nest(ctx, func() (*graph.Plan, error) {
		plan, err := graph.CompileTasks(jsonval.Encode(list))
		if err != nil {
			return nil, op.Errorf(api.CodeGraphInvalid, "%s is not a valid task list: %v", config.InputKey, err)
		}
		return plan, nil
	}, nil)
	answer(s, config.OutputKey, results)
	return err
}
