// Package rules decides a call of a tool from the operator's standing rules, and works out the rules to offer.
//
// A rule speaks of a kind of action, so it serves every agent. A command line is parsed, and is allowed only if each of
// its simple commands is. Whatever the parser cannot see through is left to the operator.
package rules

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/jsonval"
	"mimir/store"
)

// ownTools are the actions of the tools that Mimir's own agents have.
var ownTools = map[string]api.Action{
	"run_terminal_cmd": api.ActionRun,
	"write":            api.ActionEdit,
	"search_replace":   api.ActionEdit,
	"delete_file":      api.ActionEdit,
	"read_file":        api.ActionRead,
	"web_search":       api.ActionFetch,
}

// ActionOf returns what a tool does, by the name that some agent gives it.
func ActionOf(tool string) api.Action {
	if action, isOwn := ownTools[tool]; isOwn {
		return action
	}
	return all.ActionOfTool(tool)
}

var (
	// descriptiveArguments describe a command, and do not change what it does.
	descriptiveArguments = []string{"description", "justification", "timeout"}
	// backgroundArguments only say whether the agent waits for a command.
	backgroundArguments = []string{"run_in_background", "is_background"}
	// folderArguments name the folder in which a command runs.
	folderArguments = []string{"workdir", "dir_path"}
)

// call is a request to use a tool, as the rules see it.
type call struct {
	store.Ask
	input api.ToolInput
}

// callOf returns the call of a request. No rule applies to a request that is not about a tool.
func callOf(request store.Request) (_ call, isAboutTool bool) {
	if request.Ask == nil || request.Ask.Kind != store.AskPermission {
		return call{}, false
	}
	c := call{Ask: *request.Ask, input: api.InputOf(request.Value)}
	c.Action = ActionOf(c.Tool)
	return c, true
}

// line parses the call's command. An argument that rules do not know, such as one that lifts a sandbox, is an obstacle.
func (c call) line() commandLine {
	_, text := c.input.Command()
	line := parseLine(text)
	for _, name := range slices.Sorted(maps.Keys(c.input)) {
		value := c.input[name]
		_, isText := value.(string)
		isKnown := name == "command" || isText && slices.Contains(folderArguments, name) ||
			slices.Contains(descriptiveArguments, name) || slices.Contains(backgroundArguments, name)
		if !isKnown && value != nil && value != false && line.obstacle == "" {
			line.obstacle = "the argument " + name
		}
	}
	return line
}

// host returns the host name that the call fetches from. It is empty unless the address is a plain one over HTTP.
func (c call) host() string {
	_, address := c.input.URL()
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	if parsed.User != nil || strings.Contains(address, `\`) { // parsers disagree about the host of such an address
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
}

// isOfMCPServer reports that the tool's arguments may mean anything, whatever their names.
func (c call) isOfMCPServer() bool {
	return strings.HasPrefix(c.Tool, "mcp__") || strings.Contains(c.Tool, ".")
}

func (c call) isOnFiles() bool { return c.Action == api.ActionEdit || c.Action == api.ActionRead }

// exactSubject returns the arguments that another call must have to count as the same call.
func (c call) exactSubject() string {
	arguments := api.ToolInput{} // so that the subject of no arguments is {} and not null
	maps.Copy(arguments, c.input)
	pathArgument, _ := c.input.Path()
	switch {
	case c.input["command"] != nil && !c.isOfMCPServer():
		for _, name := range descriptiveArguments {
			delete(arguments, name)
		}
	case pathArgument != "" && c.isOnFiles():
		arguments = api.ToolInput{pathArgument: c.input.Subject(c.Folder)}
	}
	return string(jsonval.Encode(arguments))
}

// AreSameCall reports whether two requests are for the same command in the same folder, or the same tool on the same
// file, in one repository.
func AreSameCall(first, second store.Request) bool {
	a, _ := callOf(first)
	b, _ := callOf(second)
	if !a.canBecomeRule() || !b.canBecomeRule() {
		return false
	}
	isSamePlace := a.Home == b.Home && a.Repository == b.Repository && a.Target == b.Target
	return isSamePlace && a.Tool == b.Tool && a.exactSubject() == b.exactSubject()
}

func (c call) canBecomeRule() bool {
	return c.Home != "" && !c.Again && c.Unread == "" && c.AskingRule == 0
}
