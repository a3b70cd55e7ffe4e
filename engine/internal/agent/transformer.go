package agent

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/script"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const transformerTime = 30 * time.Second

// The ways in which a lambda gives its function. The sandbox itself calls a default export.
var (
	declaresTransform = regexp.MustCompile(`\b(function|const|let|var)\s+transform\b`)
	exportsDefault    = regexp.MustCompile(`(?m)(^|[;}])\s*export\s+default\b`)
	assignsExports    = regexp.MustCompile(`(?m)(^|[;}])\s*(module\.exports(\.\w+)?|exports\.\w+)\s*=`)
)

// TransformerRequest returns the script of a transformer, with no input yet. It has no source if the task only joins.
func TransformerRequest(task *graph.Task) (script.Request, error) {
	request := script.Request{Time: transformerTime, IsTransformer: true}
	source := task.Script
	switch {
	case strings.TrimSpace(source) == "" && task.ScriptID != "":
		return request, op.Errorf(api.CodeScriptInvalid,
			"the lambda %q has no script; give the task a lambdaScript, or store the list again", task.ScriptID)
	case strings.TrimSpace(source) == "":
	case exportsDefault.MatchString(source):
		request.Source = source
	case assignsExports.MatchString(source): // on the first line, so that the others keep their numbers
		request.Source = "const module = {exports: {}}, exports = module.exports; " + source +
			"\nreturn (module.exports.transform ?? module.exports.default ?? module.exports)(input);"
	case declaresTransform.MatchString(source):
		request.Source = source + "\nreturn transform(input);"
	default:
		request.Source = source
	}
	return request, nil
}

// transformerInput is in the shape that M.I.M.I.R gives its lambdas.
type transformerInput struct {
	Tasks []transformed `json:"tasks"`
	Meta  struct {
		ID           string `json:"transformerId"`
		Name         string `json:"lambdaName"`
		Dependencies int    `json:"dependencyCount"`
		Execution    string `json:"executionId"`
	} `json:"meta"`
}

type transformed struct {
	ID                string   `json:"taskId"`
	Title             string   `json:"taskTitle"`
	Type              string   `json:"taskType"`
	Status            string   `json:"status"`
	Duration          int64    `json:"duration"`
	WorkerOutput      string   `json:"workerOutput,omitempty"`
	Review            *Verdict `json:"qcResult,omitempty"`
	Role              string   `json:"agentRole,omitempty"`
	TransformerOutput string   `json:"transformerOutput,omitempty"`
	Name              string   `json:"lambdaName,omitempty"`
}

func (t task) transform(ctx context.Context) (Result, error) {
	input := transformerInput{Tasks: []transformed{}}
	var outputs []string
	input.Meta.ID = t.step.Node().ID
	input.Meta.Name = cmp.Or(t.ScriptName, t.Title)
	input.Meta.Dependencies = len(t.Dependencies)
	input.Meta.Execution = api.ExecutionID(t.step.RunID())
	for _, id := range t.Dependencies {
		result := t.inputs[id]
		earlier := t.step.Plan().Vertex(id).Config.(*graph.Task) // the plan has checked that
		output := jsonval.Text(result.Output.Any)
		item := transformed{
			ID: id, Title: earlier.Title, Status: "success", Duration: result.DurationMS,
			Review: result.Review, Role: earlier.Role,
		}
		if earlier.Transformer {
			item.Type = "transformer"
			item.TransformerOutput = output
			item.Name = earlier.ScriptName
		} else {
			item.Type = "agent"
			item.WorkerOutput = output
		}
		input.Tasks = append(input.Tasks, item)
		outputs = append(outputs, output)
	}
	request, err := TransformerRequest(t.Task)
	if err != nil {
		return Result{}, err
	}
	if request.Source == "" {
		return Result{Output: jsonval.Value{Any: strings.Join(outputs, "\n\n")}}, nil
	}
	request.Input = string(jsonval.Encode(input))
	value, err := t.RunScript(ctx, t.step, request)
	if err == nil && value == nil {
		err = op.Errorf(api.CodeScriptFailed, "the script returned nothing; have transform(input) return the output")
	}
	return Result{Output: jsonval.Value{Any: value}}, err
}
