package knowledge

import (
	"maps"
	"math"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// The properties that each role is shown, in addition to those of the roles above it.
var (
	forWorker = strings.Fields(
		"title requirements description status priority workerRole attemptNumber maxRetries errorContext files dependencies")
	forReviewer = strings.Fields("workerOutput verificationCriteria qcRole")
	forManager  = strings.Fields("research planningNotes architectureDecisions allFiles fullSubgraph")
)

// listLimits has the most items of a list property that a worker or a reviewer is shown.
var listLimits = map[string]int{"files": 10, "dependencies": 5}

type contextArguments struct {
	TaskID id     `json:"taskId" jsonschema:"The id of any node."`
	Role   string `json:"agentType" jsonschema:"pm, worker or qc."`
}

type taskContext struct {
	envelope
	Context map[string]any `json:"context"`
	Metrics struct {
		OriginalSize int      `json:"originalSize"`
		FilteredSize int      `json:"filteredSize"`
		Reduction    float64  `json:"reductionPercent"`
		Removed      []string `json:"fieldsRemoved"`
		Retained     []string `json:"fieldsRetained"`
	} `json:"metrics"`
}

func (c call) taskContext(in contextArguments) (taskContext, error) {
	role, err := oneOf("agentType", in.Role, "", "pm", "worker", "qc")
	if err != nil {
		return taskContext{}, err
	}
	if err := requireArguments("agentType", role); err != nil {
		return taskContext{}, err
	}

	whole, err := c.wholeContext(in.TaskID)
	if err != nil {
		return taskContext{}, err
	}

	out := taskContext{envelope: succeeded, Context: viewFor(role, whole)}
	metrics := &out.Metrics
	metrics.OriginalSize = len(jsonval.Encode(whole))
	metrics.FilteredSize = len(jsonval.Encode(out.Context))
	saved := metrics.OriginalSize - metrics.FilteredSize
	metrics.Reduction = math.Round(1000*float64(saved)/float64(metrics.OriginalSize)) / 10 // a percentage, to one decimal
	metrics.Retained = slices.Sorted(maps.Keys(out.Context))
	isRetained := func(name string) bool { return slices.Contains(metrics.Retained, name) }
	metrics.Removed = slices.DeleteFunc(slices.Sorted(maps.Keys(whole)), isRetained)
	return out, nil
}

// wholeContext returns every property of a task that any role is shown.
func (c call) wholeContext(taskID id) (map[string]any, error) {
	record, err := c.Node(string(taskID), "")
	if err != nil {
		return nil, err
	}
	task, err := c.showNode(effectOn(record))
	if err != nil {
		return nil, err
	}

	whole := pickProperties(task.Node.Properties, forWorker, forReviewer, forManager)
	whole["taskId"] = task.Node.ID
	whole["title"] = firstOf(whole["title"], "")
	whole["requirements"] = firstOf(whole["requirements"], "")
	if whole["fullSubgraph"] == nil {
		whole["fullSubgraph"], _, err = c.subgraphAround(edgeArguments{NodeID: taskID})
	}
	return whole, err
}

// pickProperties returns a copy of the properties with only taskId and the listed names.
func pickProperties(from map[string]any, names ...[]string) map[string]any {
	from = maps.Clone(from)
	maps.DeleteFunc(from, func(name string, _ any) bool {
		return name != "taskId" && !slices.Contains(slices.Concat(names...), name)
	})
	return from
}

// viewFor returns the part of a task's context that a role is shown.
func viewFor(role string, whole map[string]any) map[string]any {
	if role == "pm" {
		return whole
	}
	view := pickProperties(whole, forWorker)
	if role == "qc" {
		view = pickProperties(whole, forWorker, forReviewer)
		view["originalRequirements"] = view["requirements"]
	}
	for name, limit := range listLimits {
		if list, isList := view[name].([]any); isList {
			view[name] = list[:min(len(list), limit)]
		}
	}
	return view
}
