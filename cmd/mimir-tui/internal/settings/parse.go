package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/graph"
)

// Each parser here turns a setting's text into its value. An error reads on from the setting's name.

var (
	parseConcurrency = intBetween(1, 4096)
	parseContext     = intBetween(256, 1<<24)
)

func parseText(text string) (string, error) { return text, nil }

func parseList(text string) ([]string, error) { return strings.Split(text, ","), nil }

// splitWords splits a list whose items hold no spaces.
func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("must be true or false, not %q", text)
	}
	return value, nil
}

// parseOff returns true for a text that means false.
func parseOff(text string) (bool, error) {
	on, err := parseBool(text)
	return !on, err
}

func intBetween(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		value, err := strconv.Atoi(text)
		if err != nil || value < least || value > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d, not %q", least, most, text)
		}
		return value, nil
	}
}

func durationUpTo(most time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		withUnit := text
		if _, err := strconv.Atoi(text); err == nil {
			withUnit += "s"
		}
		value, err := time.ParseDuration(withUnit)
		if err != nil || value < time.Second || value > most {
			return 0, fmt.Errorf("must be a duration from 1 to %.0f seconds, such as 30s or 2m, not %q", most.Seconds(), text)
		}
		return value, nil
	}
}

func parsePort(text string) (int, error) {
	if strings.EqualFold(text, "off") {
		return NoPort, nil
	}
	port, err := intBetween(0, 65535)(text)
	if err != nil {
		return NoPort, fmt.Errorf("must be a port from 0 to 65535, or off, not %q", text)
	}
	return port, nil
}

// parseChoice returns the text in lower case, if it is one of the choices.
func parseChoice(text string, choices ...string) (string, error) {
	choice := strings.ToLower(text)
	if !slices.Contains(choices, choice) {
		return "", fmt.Errorf("must be one of %s, not %q", strings.Join(choices, ", "), text)
	}
	return choice, nil
}

func parseProvider(text string) (string, error) {
	return parseChoice(text, engine.ProviderOllama, engine.ProviderOpenAI)
}

func parseEffort(text string) (string, error) { return parseChoice(text, graph.Efforts...) }

// parseTheme accepts any name. The console reports a theme that does not exist, which must not stop an agent's hook.
func parseTheme(text string) (string, error) { return strings.ToLower(text), nil }

func parseLogLevel(text string) (slog.Level, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(text)); err != nil {
		return 0, fmt.Errorf("must be debug, info, warn or error, not %q", text)
	}
	return level, nil
}

func parseModelServerURL(text string) (string, error) {
	_, err := engine.ParseBaseURL(text)
	return text, err
}

func parsePctxURL(text string) (string, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return "", errors.New("must be an http or https address, such as http://localhost:8080")
	}
	return text, nil
}

func parseTemporalAddress(text string) (string, error) {
	if strings.EqualFold(text, "off") {
		return "", nil
	}
	return engine.ParseTemporalAddress(text)
}

func parseFilePatterns(text string) ([]string, error) {
	patterns := splitWords(text)
	return patterns, engine.CheckFilePatterns(patterns)
}

func parseWorkspaceTools(text string) ([]string, error) {
	choices := append([]string{"none"}, graph.WorkspaceTools...)
	tools := splitWords(text)
	errs := make([]error, len(tools))
	for i, name := range tools {
		tools[i], errs[i] = parseChoice(name, choices...)
	}
	return tools, errors.Join(errs...)
}

// toolProfiles are the names that stand for several tools or toolsets.
var toolProfiles = map[string][]string{
	"all":  api.Toolsets(),
	"lean": slices.Concat(api.LeanMemory, api.LeanRest),
	// Engram has these two.
	"agent": {api.ToolsetMemory},
	"admin": {"mem_delete", "mem_stats", "mem_timeline", "mem_merge_projects"},
}

var toolName = regexp.MustCompile(`^((mem|memory|graph|ask|permission|vector|get|execute|cancel|code)_[a-z_]+` +
	`|todo(_list)?|(index|remove)_folder|list_folders)$`)

// parseToolsets lists each name, followed by the names that it stands for. A leading - applies to all of them.
func parseToolsets(text string) ([]string, error) {
	var names []string
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		name, isLeftOut := strings.CutPrefix(strings.TrimSpace(item), "-")
		if toolProfiles[name] == nil && !slices.Contains(api.Toolsets(), name) && !toolName.MatchString(name) {
			return nil, fmt.Errorf("must be one of %s, all, lean, or the name of a tool, not %q",
				strings.Join(api.Toolsets(), ", "), name)
		}
		prefix := ""
		if isLeftOut {
			prefix = "-"
		}
		names = append(names, prefix+name)
		for _, member := range toolProfiles[name] {
			names = append(names, prefix+member)
		}
	}
	return names, nil
}
