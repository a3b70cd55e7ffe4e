package knowledge

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// The properties that each role is shown, beyond those of the one before.
var (
	forWorker   = strings.Fields("title requirements description status priority workerRole attemptNumber maxRetries errorContext files dependencies")
	forReviewer = strings.Fields("workerOutput verificationCriteria qcRole")
	forManager  = strings.Fields("research planningNotes architectureDecisions allFiles fullSubgraph")
)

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

func (c call) taskContext(in contextArguments) (out taskContext, _ error) {
	role, err := oneOf("agentType", in.Role, "", "pm", "worker", "qc")
	task, missing := c.Node(string(in.TaskID), "")
	shown, err := c.writtenOne(only(task, cmp.Or(err, needs("agentType", role), missing)))
	if err != nil {
		return out, err
	}
	whole := picked(shown.Node.Properties, forWorker, forReviewer, forManager)
	whole["taskId"], whole["title"], whole["requirements"] = shown.Node.ID, firstOf(whole["title"], ""), firstOf(whole["requirements"], "")
	if whole["fullSubgraph"] == nil {
		whole["fullSubgraph"], _, err = c.subgraphAround(edgeArguments{NodeID: in.TaskID})
	}
	out = taskContext{envelope: succeeded, Context: viewFor(role, whole)}
	m := &out.Metrics
	m.OriginalSize, m.FilteredSize = len(jsonval.Encode(whole)), len(jsonval.Encode(out.Context))
	m.Reduction = math.Round(1000*float64(m.OriginalSize-m.FilteredSize)/float64(m.OriginalSize)) / 10
	m.Retained = slices.Sorted(maps.Keys(out.Context))
	m.Removed = slices.DeleteFunc(slices.Sorted(maps.Keys(whole)), func(name string) bool { return slices.Contains(m.Retained, name) })
	return out, err
}

func picked(from map[string]any, names ...[]string) map[string]any {
	from = maps.Clone(from)
	maps.DeleteFunc(from, func(name string, _ any) bool {
		return name != "taskId" && !slices.Contains(slices.Concat(names...), name)
	})
	return from
}

func viewFor(role string, whole map[string]any) map[string]any {
	if role == "pm" {
		return whole
	}
	view := picked(whole, forWorker)
	if role == "qc" {
		view = picked(whole, forWorker, forReviewer)
		view["originalRequirements"] = view["requirements"]
	}
	for name, most := range map[string]int{"files": 10, "dependencies": 5} {
		if list, isList := view[name].([]any); isList {
			view[name] = list[:min(len(list), most)]
		}
	}
	return view
}
