package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"mimir/engine/host"
	"mimir/engine/textual"
)

// Session says which session to open, and how.
type Session struct {
	// ID names a session to continue. If the agent cannot load it, a new one is opened.
	ID     string
	Folder string
	// Server is the command of Mimir's MCP server, or nil.
	Server []string
	// Model and Effort are empty for the agent's own choice.
	Model, Effort string
	// Patience, unless it is zero, shortens how long the agent may be silent while it starts.
	Patience time.Duration
}

// Opened is a session that is ready for a prompt.
type Opened struct {
	ID        string
	WasLoaded bool
	// Model is empty if the agent does not say.
	Model string
	// TakesNoEffort says that the agent has no such effort as was asked for.
	TakesNoEffort bool
}

// sessionState is what an agent says of a session that it has opened.
type sessionState struct {
	ID    sdk.SessionId `json:"sessionId"`
	Modes struct {
		Current string `json:"currentModeId"`
	} `json:"modes"`
	// Models is what an agent without Options has.
	Models struct {
		Current string `json:"currentModelId"`
	} `json:"models"`
	Options []option        `json:"configOptions"`
	Meta    json.RawMessage `json:"_meta"`
}

// option is a setting of a session.
type option struct {
	ID       sdk.SessionConfigId `json:"id"`
	Category string              `json:"category"`
	Current  any                 `json:"currentValue"`
	Choices  []choice            `json:"options"`
}

// choice is a value of an option, or a group of them.
type choice struct {
	Value string   `json:"value"`
	Group []choice `json:"options"`
}

func valuesOf(choices []choice) (values []string) {
	for _, c := range choices {
		if c.Value != "" {
			values = append(values, c.Value)
		}
		values = append(values, valuesOf(c.Group)...)
	}
	return values
}

func (s sessionState) option(category string) (_ option, isFound bool) {
	at := slices.IndexFunc(s.Options, func(o option) bool { return o.Category == category })
	if at < 0 {
		return option{}, false
	}
	return s.Options[at], true
}

// request sends one of the requests that come before a prompt, and waits for the answer.
func request[Answer any](ctx context.Context, a *Agent, method string, parameters any) (Answer, error) {
	var (
		answer, none Answer
		failure      error
	)
	answered := make(chan struct{})
	go func() { // it ends with the connection at the latest
		defer close(answered)
		answer, failure = sdk.SendRequest[Answer](a.connection, context.WithoutCancel(ctx), method, parameters)
	}()
	if err := a.await(ctx, answered, a.startPatience); err != nil {
		return none, err
	}
	if failure != nil {
		return none, a.explain(failure)
	}
	return answer, nil
}

// Open opens the agent's one session, in the mode in which the agent asks before it acts.
func (a *Agent) Open(ctx context.Context, wanted Session) (opened Opened, _ error) {
	a.startPatience = min(cmp.Or(wanted.Patience, startTime), startTime)
	hello := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}
	greeting, err := request[sdk.InitializeResponse](ctx, a, sdk.AgentMethodInitialize, hello)
	if err != nil {
		return opened, err
	}
	if greeting.ProtocolVersion != hello.ProtocolVersion {
		return opened, fmt.Errorf("it speaks version %d of the Agent Client Protocol, and Mimir speaks version %d",
			greeting.ProtocolVersion, hello.ProtocolVersion)
	}
	if !greeting.AgentCapabilities.LoadSession {
		wanted.ID = ""
	}

	state, err := a.loadOrCreate(ctx, wanted)
	if err != nil {
		return opened, err
	}
	a.session = state.ID
	a.mu.Lock()
	a.sessionMeta = state.Meta
	a.mu.Unlock()

	opened = Opened{ID: string(state.ID), WasLoaded: string(state.ID) == wanted.ID}
	if opened.Model, err = a.chooseModel(ctx, &state, wanted.Model); err != nil {
		return opened, err
	}
	if wanted.Effort != "" {
		effort, _ := state.option("thought_level")
		opened.TakesNoEffort = a.set(ctx, &state, effort, wanted.Effort) != nil
	}
	if mode := a.adapter.Mode; mode != "" && state.Modes.Current != mode {
		change := sdk.SetSessionModeRequest{SessionId: a.session, ModeId: sdk.SessionModeId(mode)}
		_, err = request[json.RawMessage](ctx, a, sdk.AgentMethodSessionSetMode, change)
	}
	return opened, err
}

func (a *Agent) loadOrCreate(ctx context.Context, wanted Session) (sessionState, error) {
	servers := []sdk.McpServer{}
	if command := wanted.Server; command != nil {
		server := sdk.McpServerStdio{Name: host.ServerName, Command: command[0], Args: command[1:], Env: []sdk.EnvVariable{}}
		servers = append(servers, sdk.McpServer{Stdio: &server})
	}
	if wanted.ID != "" {
		load := sdk.LoadSessionRequest{SessionId: sdk.SessionId(wanted.ID), Cwd: wanted.Folder, McpServers: servers}
		if state, err := request[sessionState](ctx, a, sdk.AgentMethodSessionLoad, load); err == nil {
			state.ID = load.SessionId
			return state, nil
		}
	}
	create := sdk.NewSessionRequest{Cwd: wanted.Folder, McpServers: servers}
	state, err := request[sessionState](ctx, a, sdk.AgentMethodSessionNew, create)
	if err == nil && state.ID == "" {
		err = errors.New("it gave its session no id")
	}
	return state, err
}

// chooseModel returns the model that the session then has.
func (a *Agent) chooseModel(ctx context.Context, state *sessionState, wanted string) (model string, err error) {
	models, hasOption := state.option("model")
	current, _ := models.Current.(string)
	switch {
	case wanted == "":
		return cmp.Or(current, state.Models.Current), nil
	case hasOption:
		err = a.set(ctx, state, models, wanted)
	default:
		change := map[string]string{"sessionId": string(a.session), "modelId": wanted}
		_, err = request[json.RawMessage](ctx, a, "session/set_model", change)
	}
	if err != nil {
		return "", fmt.Errorf("it cannot use the model %.100q: %w", wanted, err)
	}
	return wanted, nil
}

// set gives an option a value, which may change the other options.
func (a *Agent) set(ctx context.Context, state *sessionState, setting option, value string) error {
	if values := valuesOf(setting.Choices); !slices.Contains(values, value) {
		return fmt.Errorf("it has %s", textual.Shorten(strings.Join(values, ", "), 500))
	}
	change := sdk.SetSessionConfigOptionValueId{
		SessionId: a.session, ConfigId: setting.ID, Value: sdk.SessionConfigValueId(value),
	}
	changed, err := request[sessionState](ctx, a, sdk.AgentMethodSessionSetConfigOption, change)
	state.Options = changed.Options
	return err
}
