package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

const (
	plannerHits     = 8
	plannerHitBytes = 600
	plannerTries    = 3
)

// plan is what a planner is held to. A person's list may say more.
type plan struct {
	Overview struct {
		Goal string `json:"goal"`
	} `json:"overview"`
	Tasks []plannedTask `json:"tasks"`
}

type plannedTask struct {
	ID           string   `json:"id"`
	Title        string   `json:"title"`
	Role         string   `json:"agentRoleDescription"`
	Prompt       string   `json:"prompt"`
	Criteria     []string `json:"verificationCriteria"`
	Dependencies []string `json:"dependencies"`
	Group        int      `json:"parallelGroup,omitempty"`
}

// Plan turns a request into a task list that is known to compile.
func (r Runner) Plan(ctx context.Context, s *run.Step, request string, config graph.Planner) (any, error) {
	here := r.inCheckout(s)
	background, err := s.Do(ctx, "ground", func() (any, error) { return here.gatherBackground(ctx, request) })
	if err != nil {
		return nil, err
	}
	instructions, err := r.preamble(planner, "", !r.Scripts.Off && r.WorkerHost == "")
	if err != nil {
		return nil, err
	}
	if hostName := r.HostOfPlanner(config.Host, config.Model); hostName != "" && !s.DryRun() {
		talk := here.newHosted(hostName, "", graph.ToolAccess{ReadOnly: true}, config.ModelOptions)
		defer talk.close(ctx)
		talk.model = cmp.Or(s.Amendment().Model, config.Model)
		prompt := "Plan this request: " + request + "\n\n" + jsonval.Text(background) + instructions
		list, err := askForPlan(ctx, talk.answer, prompt)
		return list, talk.explain(ctx, err)
	}

	name, err := r.modelFor(ctx, s, s.Amendment().Model, config.Model, r.PlannerModel)
	if err != nil {
		return nil, err
	}
	talk, err := here.newConversation(ctx, "", graph.DefaultToolAccess(), model.Request{
		Model: name, System: instructions, JSON: true, Schema: jsonval.Encode(op.SchemaFor[plan]()),
	}.With(config.ModelOptions))
	if err != nil {
		return nil, err
	}
	prompt := jsonval.Text(background) + "The request:\n" + request
	if s.DryRun() {
		_, err := talk.say(ctx, prompt)
		placeholder := plannedTask{ID: "task-1", Title: "A dry run has no plan", Prompt: request}
		list, _ := jsonval.Decode(jsonval.Encode(plan{Tasks: []plannedTask{placeholder}}))
		return list, err
	}
	list, err := askForPlan(ctx, talk.say, prompt)
	if invalid, isInvalid := errors.AsType[invalidPlanError](err); isInvalid {
		err = op.Errorf(api.CodeOffSchema, "%s is too small a model to plan: %v; use a larger --pm-model", name, invalid)
	}
	return list, err
}

// invalidPlanError says that a planner has used up its tries.
type invalidPlanError struct{ error }

// askForPlan asks a planner until its plan compiles.
func askForPlan(ctx context.Context, say func(context.Context, string) (string, error), prompt string) (any, error) {
	for try := 1; ; try++ {
		answer, err := say(ctx, prompt)
		if err != nil {
			return nil, err
		}
		list := json.RawMessage(answer)
		if objects := model.Objects(answer); len(objects) > 0 {
			list = objects[0]
		}
		err = checkPlan(list)
		if err == nil {
			return jsonval.Decode(list)
		}
		if try == plannerTries {
			return nil, invalidPlanError{fmt.Errorf("it gave no valid plan in %d tries (%.300v)", try, err.Error())}
		}
		prompt = fmt.Sprintf("That plan is not valid:\n%v\nGive the whole plan again.", err)
	}
}

func checkPlan(list json.RawMessage) error {
	compiled, err := graph.CompileTasks(list)
	if err != nil {
		return err
	}
	if fault := fillerInPlan(compiled); fault != "" {
		return errors.New(fault)
	}
	return nil
}

// gatherBackground returns what memory and the working folder say about a request.
func (h site) gatherBackground(ctx context.Context, request string) (string, error) {
	s := h.step
	var text strings.Builder
	resolved, _ := h.Memory.ResolveProject(ctx, Origin(s, s.Path()), "") // with no project, all are searched
	found, err := h.Memory.Search(ctx, api.Search{Query: request, Project: resolved.Project, Limit: plannerHits})
	for _, hit := range found.Hits {
		if hit.SupersededBy != 0 {
			continue
		}
		h.Memory.RecordReads(ctx, Origin(s, s.Path()), hit.Record)
		content := strings.Join(strings.Fields(cmp.Or(hit.Content, hit.Snippet)), " ")
		fmt.Fprintf(&text, "- %s: %s\n", api.Label(hit.Record), textual.ShortenMiddle(content, plannerHitBytes))
	}
	background := "Memory has nothing on this.\n\n"
	if text.Len() > 0 {
		background = "From memory:\n" + text.String() + "\n"
	}
	tools := h.toolbox(graph.ToolAccess{Tools: []string{"list_dir"}})
	caller := tool.Caller{Origin: Origin(s, "")}
	listing, _ := tool.Call(ctx, caller, tools.fileTools["list_dir"], []byte(`{"target_directory":"."}`))
	if entries, wasListed := listing.Reply.(string); wasListed { // a plan can do without
		background += "In the working folder:\n" + textual.ShortenMiddle(entries, 2000) + "\n\n"
	}
	return background, err
}
