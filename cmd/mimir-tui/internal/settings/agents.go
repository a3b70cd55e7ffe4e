package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"mimir/engine"
	"mimir/engine/graph"
)

const agentsKey = "agents"

var agentName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// readAgents reads the tables [agents.NAME]. A program's relative path is taken from baseFolder.
func readAgents(value any, baseFolder string) (map[string]engine.HostCommand, error) {
	byName, isTable := value.(map[string]any)
	if !isTable {
		return nil, errors.New(`agents must be tables, as in [agents.NAME] with a line command = ["program", "--acp"]`)
	}
	agents := map[string]engine.HostCommand{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		members, isTable := byName[name].(map[string]any)
		if !isTable {
			return nil, fmt.Errorf("[agents] has %s; each agent needs a table of its own, as in [agents.NAME]", name)
		}
		if !agentName.MatchString(name) || strings.EqualFold(name, graph.OwnHost) {
			return nil, fmt.Errorf("[agents.%s] needs another name, of letters, digits, - and _", name)
		}
		agent, err := readAgent(members, baseFolder)
		if err != nil {
			return nil, fmt.Errorf("[agents.%s] %w", name, err)
		}
		agents[engine.CanonicalHost(name)] = agent
	}
	return agents, nil
}

func readAgent(members map[string]any, baseFolder string) (agent engine.HostCommand, err error) {
	var arguments []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch normaliseKey(key) {
		case "command":
			agent.Command, err = readWords(members[key])
		case "args":
			arguments, err = readWords(members[key])
		case "env":
			agent.Variables, err = readVariables(members[key])
		default:
			err = errors.New("is not known; an agent has command, args and env, and other settings go above the first table")
		}
		if err != nil {
			return agent, fmt.Errorf("%s %w", key, err)
		}
	}
	if len(agent.Command) == 0 || agent.Command[0] == "" {
		return agent, errors.New(`needs a command, as in command = ["program", "--acp"]`)
	}
	if strings.Contains(agent.Command[0], "/") {
		agent.Command[0], err = absolutePath(agent.Command[0], baseFolder)
	}
	agent.Command = append(agent.Command, arguments...)
	return agent, err
}

// readWords reads a list of words, or a text that is split as a shell would split it.
func readWords(value any) (words []string, err error) {
	if line, isText := value.(string); isText {
		if _, err := os.Stat(line); err == nil { // a path with a space in it
			return []string{line}, nil
		}
		if words, err = shell.Fields(line, nil); err != nil {
			return nil, fmt.Errorf("is not one plain command (%w); give it as a list of words", err)
		}
		return words, nil
	}
	errNotWords := errors.New("must be a text, or a list of texts in quotes")
	items, isList := value.([]any)
	if !isList {
		return nil, errNotWords
	}
	for _, item := range items {
		word, isText := item.(string)
		if !isText {
			return nil, errNotWords
		}
		words = append(words, word)
	}
	return words, nil
}

func readVariables(value any) (variables []string, _ error) {
	byName, isTable := value.(map[string]any)
	if !isTable {
		return nil, errors.New(`must be a table, as in env = { NAME = "value" }`)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		variables = append(variables, fmt.Sprint(name, "=", byName[name]))
	}
	return variables, nil
}
