package graph

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file reads what M.I.M.I.R's studio adds to a task list when it saves one.

var notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// listName turns a task list's name, which may be any text, into a valid name for a graph.
func listName(f field) string {
	name := f.text("")
	if identifier.MatchString(name) {
		return name
	}
	name = strings.Trim(notInIdentifier.ReplaceAllString(name, "-"), "-")
	if name == "" {
		return TasksName
	}
	return name[:min(len(name), maxIDLength)]
}

// lambdas are the scripts that a list's tasks name by their ids.
type lambdas map[string]field

func readLambdas(f field) lambdas {
	byID := lambdas{}
	for _, lambda := range f.items(0, maxTasks) {
		id := lambda.need("id").text("")
		if _, taken := byID[id]; taken {
			lambda.get("id").fail("is taken; give each lambda an id of its own")
		}
		byID[id] = lambda
	}
	return byID
}

// fillIn gives a task the script that it names. As in the studio, that script replaces any copy in the task.
func (all lambdas) fillIn(task field, members map[string]any) {
	named := task.get("lambdaId")
	id := named.text("")
	if id == "" || members["taskType"] != "transformer" {
		return
	}
	lambda, found := all[id]
	switch {
	case found:
		members["lambdaScript"] = lambda.need("script").text("")
		members["lambdaLanguage"] = lambda.get("language").text("typescript")
		members["lambdaName"] = lambda.get("name").text(id)
	case strings.TrimSpace(task.get("lambdaScript").text("")) == "":
		named.fail("there is no lambda %q; add it to lambdas, or give the task a lambdaScript%s",
			id, task.c.suggest(id, slices.Sorted(maps.Keys(all))))
	}
}

// transformersIn returns the ids of the tasks that are transformers.
func transformersIn(tasks []field) (ids []string) {
	for _, task := range tasks {
		if id, isText := task.get("id").value.(string); isText && task.get("taskType").value == "transformer" {
			ids = append(ids, id)
		}
	}
	return ids
}

// fillInPrompt gives a worker with no prompt the output of the transformers that it depends on.
func fillInPrompt(members map[string]any, transformers []string) {
	prompt, isText := members["prompt"].(string)
	isBlank := members["prompt"] == nil || (isText && strings.TrimSpace(prompt) == "")
	if !isBlank || members["taskType"] == "transformer" {
		return
	}
	var markers []string
	dependencies, _ := members["dependencies"].([]any)
	for _, dependency := range dependencies {
		if id, _ := dependency.(string); slices.Contains(transformers, id) {
			markers = append(markers, OutputMarker(id))
		}
	}
	members["prompt"] = strings.Join(markers, "\n\n")
}
