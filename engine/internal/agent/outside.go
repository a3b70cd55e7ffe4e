package agent

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"mimir/engine/graph"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/internal/tool/outside"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// addOutsideTools starts the servers whose tools the agent is given. An agent that may only read gets none, since
// Mimir cannot tell what such a tool does.
func (t *toolbox) addOutsideTools(ctx context.Context) error {
	if t.access.ReadOnly || t.step.DryRun() {
		return nil
	}
	t.outsideTools = map[string]tool.Tool{}
	for _, name := range t.access.Tools {
		if !graph.IsOutsideTool(name) {
			continue
		}
		tools, err := t.Servers.Tools(ctx, name)
		if err != nil {
			return err
		}
		for _, added := range tools {
			offered := added
			offered.Name = nameForModel(added.Name)
			if _, isKnown := t.outsideTools[offered.Name]; !isKnown {
				t.outsideTools[offered.Name] = added
				t.declare(offered)
			}
		}
	}
	return nil
}

// outsideTool takes the name that the model was given, or SERVER.tool, which it may have from its prompt.
func (t toolbox) outsideTool(name string) (_ tool.Tool, isKnown bool) {
	if graph.IsOutsideTool(name) {
		name = nameForModel(name)
	}
	found, isKnown := t.outsideTools[name]
	return found, isKnown
}

var nameOfFunction = regexp.MustCompile(`^[\w-]{1,64}$`)

// nameForModel turns SERVER.tool into a name that every model server takes.
func nameForModel(name string) string {
	name = strings.Replace(name, ".", "__", 1)
	if nameOfFunction.MatchString(name) {
		return name
	}
	plain := regexp.MustCompile(`[^\w-]`).ReplaceAllString(name, "_")
	return fmt.Sprintf("%.55s_%.8s", plain, strings.TrimPrefix(jsonval.Digest(name), "sha256:"))
}

// textForModel returns the reply of a workspace tool, or as much of an outside tool's as a model is given.
func textForModel(reply any) string {
	if outsideReply, isOutside := reply.(outside.Reply); isOutside {
		return textual.ShortenMiddle(outsideReply.Text, files.ShownBytes)
	}
	text, _ := reply.(string)
	return text
}
