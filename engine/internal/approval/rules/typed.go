package rules

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const maxPatternBytes = 4096

// FromTyped checks a rule that the operator typed, and returns it in its stored form. The Ask stands for the
// operator's folder, and has been through Bind.
func FromTyped(typed api.NewRule, place store.Ask) (store.Rule, error) {
	if !slices.Contains([]api.Effect{api.EffectAllow, api.EffectAsk, api.EffectDeny}, typed.Effect) {
		return store.Rule{}, op.Errorf(op.CodeInvalidParams, "a rule's effect is allow, ask or deny, not %.40q", typed.Effect)
	}
	if len(typed.Pattern) > maxPatternBytes {
		return store.Rule{}, op.Errorf(op.CodeTooLarge, "the pattern is over the limit of 4 KiB")
	}
	pattern, err := storedPattern(typed, place)
	if err != nil {
		return store.Rule{}, op.Errorf(op.CodeInvalidParams, "%.100q cannot be a rule: %v", typed.Pattern, err)
	}
	rule := store.Rule{Effect: typed.Effect, Action: typed.Action, Pattern: pattern, Guarded: typed.Guarded}
	return Place(rule, typed.Scope, place), nil
}

func storedPattern(typed api.NewRule, place store.Ask) (string, error) {
	text := strings.TrimSpace(typed.Pattern)
	if text == "" {
		return "", errors.New("it is blank")
	}
	switch typed.Action {
	case api.ActionRun:
		return storedCommandPattern(text, typed.Effect)
	case api.ActionEdit, api.ActionRead:
		return storedPathPattern(text, typed.Scope, place)
	case api.ActionFetch:
		return storedHostPattern(text)
	case api.ActionCall:
		return storedToolPattern(text, typed.Effect)
	}
	return "", fmt.Errorf("its action is run, edit, read, fetch or call, not %.40q", typed.Action)
}

// claudeRule matches a rule for a command as Claude Code's settings have it, such as Bash(npm test:*).
var claudeRule = regexp.MustCompile(`^Bash\((.+)\)$`)

func storedCommandPattern(text string, effect api.Effect) (string, error) {
	if match := claudeRule.FindStringSubmatch(text); match != nil {
		return "", fmt.Errorf("give only the command, as in '%s'", strings.Replace(match[1], ":*", " *", 1))
	}
	if strings.HasSuffix(text, "/") && !strings.Contains(text, " ") {
		return "", errors.New("it is a folder, not a command; a rule for a folder takes --edit or --read")
	}
	if start, isClaudeStyle := strings.CutSuffix(text, ":*"); isClaudeStyle {
		return "", fmt.Errorf("a prefix ends in a space and a star, as in '%s *'", start)
	}
	pattern, err := parsePattern(text)
	switch {
	case err != nil || effect != api.EffectAllow:
	case len(pattern.words) == 0:
		err = errors.New("it would allow every command; name a program, as in 'go test *'")
	case pattern.words.isRunner():
		err = fmt.Errorf("%s can run or change other commands, so no pattern allows it; "+
			"to allow one such line, approve it with --always", pattern.words.program())
	case pattern.isPrefix && pattern.words.launcherLength() == len(pattern.words):
		err = fmt.Errorf("it would allow every program; name one, as in '%s PROGRAM *'", pattern.words)
	}
	return pattern.String(), err
}

func storedPathPattern(text string, scope api.Scope, place store.Ask) (string, error) {
	text = strings.TrimSuffix(text, "**")
	if strings.ContainsAny(text, "*?") {
		return "", errors.New("a path has no wildcards; name a file, or a folder for all that is under it")
	}
	path := followLinks(absolute(place.RealFolder, textual.Path(text)))
	pattern := path
	if scope != api.ScopeEverywhere {
		pattern = patternOf(place.Root, path)
	}
	if info, err := os.Stat(path); strings.HasSuffix(text, "/") || err == nil && info.IsDir() {
		return asFolder(pattern), nil
	}
	return pattern, nil
}

var hostPattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_.-]+)$`)

func storedHostPattern(text string) (string, error) {
	if address, err := url.Parse(text); err == nil && address.Host != "" {
		if strings.Trim(address.RequestURI(), "/") != "" || address.Port() != "" {
			return "", fmt.Errorf("a rule covers a whole host; give only %s", address.Hostname())
		}
		text = address.Hostname()
	}
	host := strings.ToLower(text)
	if !hostPattern.MatchString(host) {
		return "", errors.New("it is not a host name such as go.dev or *.github.com")
	}
	return host, nil
}

func storedToolPattern(text string, effect api.Effect) (string, error) {
	if strings.ContainsAny(strings.TrimSuffix(text, "*"), "* \t\n") {
		return "", errors.New("it is not a tool's name such as WebSearch or mcp__github__*")
	}
	if action := ActionOf(text); effect == api.EffectAllow && action != api.ActionCall {
		return "", fmt.Errorf("that tool is covered by the rules for %s", action)
	}
	return text, nil
}

// RequestFor returns the request that an agent would make for a call that the operator wants to try.
func RequestFor(test api.RuleTest, ask store.Ask) (store.Request, error) {
	if strings.TrimSpace(test.Subject) == "" {
		return store.Request{}, op.Errorf(op.CodeInvalidParams, "there is nothing to test; give a command, such as 'go test'")
	}
	ask.Kind = store.AskPermission
	input := api.ToolInput{}
	switch test.Action {
	case api.ActionRun:
		ask.Tool = "Bash"
		input["command"] = test.Subject
	case api.ActionEdit:
		ask.Tool = "Edit"
		input["file_path"] = textual.Path(test.Subject)
	case api.ActionRead:
		ask.Tool = "Read"
		input["file_path"] = textual.Path(test.Subject)
	case api.ActionFetch:
		ask.Tool = "WebFetch"
		input["url"] = test.Subject
		if !strings.Contains(test.Subject, "://") { // a host, as a rule names it
			input["url"] = "https://" + test.Subject
		}
	case api.ActionCall:
		ask.Tool = test.Subject
	default:
		return store.Request{}, op.Errorf(op.CodeInvalidParams,
			"an action is run, edit, read, fetch or call, not %.40q", test.Action)
	}
	return store.Request{Value: jsonval.Encode(input), Ask: &ask}, nil
}
