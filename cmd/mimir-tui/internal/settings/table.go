package settings

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/themes"
)

type setting struct {
	name, usage string
	isPath      bool
	set         func(s *Settings, text string) error
}

var all = []setting{
	{DataDir, "folder of the store, the sockets and the log", true, func(s *Settings, text string) error { s.DataDir = text; return nil }},
	{BaseURL, "address of the model server (default " + engine.DefaultBaseURL + ")", false, func(s *Settings, text string) error {
		s.Endpoint.URL = text
		_, err := engine.ParseBaseURL(text)
		return err
	}},
	{Provider, "ollama or openai (default: ask the server)", false, func(s *Settings, text string) error {
		return oneOf(&s.Endpoint.Provider, text, engine.ProviderOllama, engine.ProviderOpenAI)
	}},
	{Model, "model for nodes that name none (default: the smallest on Ollama, or the only one)", false, func(s *Settings, text string) error { s.Endpoint.Model = text; return nil }},
	{EmbedModel, "model that lets search go by meaning too, such as nomic-embed-text (default: none)", false, func(s *Settings, text string) error {
		s.EmbedModel = text
		return nil
	}},
	{workerModel, "model of agents and workers (default: the task's, if installed, or else --model)", false, func(s *Settings, text string) error {
		s.Agents.WorkerModel = text
		return nil
	}},
	{reviewerModel, "model of reviewers (default: --model)", false, func(s *Settings, text string) error { s.Agents.ReviewerModel = text; return nil }},
	{plannerModel, "model of the planner (default: --model)", false, func(s *Settings, text string) error { s.Agents.PlannerModel = text; return nil }},
	{agentAllow, "workspace tools that agents use without approval, parted by commas (default: none)", false, func(s *Settings, text string) (err error) {
		s.Agents.Allowed = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		for i, name := range s.Agents.Allowed {
			err = errors.Join(err, oneOf(&s.Agents.Allowed[i], name, append([]string{"none"}, graph.WorkspaceTools...)...))
		}
		return err
	}},
	{codeMode, "false switches code mode off (default true)", false, func(s *Settings, text string) error {
		var on bool
		err := toggle(&on, text)
		s.Code.Off = !on
		return err
	}},
	{pctxURL, "address of a pctx to send scripts to (default: none)", false, func(s *Settings, text string) error {
		s.Code.PctxURL = text
		if address, err := url.Parse(text); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("must be an http or https address, such as http://localhost:8080")
		}
		return nil
	}},
	{scriptTime, "seconds that a script may compute (default 10)", false, func(s *Settings, text string) error { return seconds(&s.Code.Time, text, 3600) }},
	{APIKey, "key for the model server; safer in MIMIR_API_KEY", false, func(s *Settings, text string) error { s.Endpoint.APIKey = text; return nil }},
	{"concurrency", "model calls at once at each endpoint (default 16; 64 through Temporal, and 1 on a worker)", false, func(s *Settings, text string) error {
		return within(&s.Endpoint.Concurrency, text, 1, 4096)
	}},
	{"reasoning-effort", "how hard models reason: " + strings.Join(graph.Efforts, ", ") + " (default: the model's own)", false,
		func(s *Settings, text string) error {
			s.Endpoint.Effort = strings.ToLower(text)
			if !slices.Contains(graph.Efforts, s.Endpoint.Effort) {
				return errors.New("must be one of " + strings.Join(graph.Efforts, ", "))
			}
			return nil
		}},
	{"context", "largest context asked of Ollama, in tokens (default 32768)", false, func(s *Settings, text string) error {
		return within(&s.Endpoint.Context, text, 256, 1<<24)
	}},
	{temporal, "address of a Temporal server, through which workers make the model calls; or off (default off)", false, func(s *Settings, text string) (err error) {
		if s.Temporal.Address = ""; !strings.EqualFold(text, "off") {
			s.Temporal.Address, err = engine.ParseTemporalAddress(text)
		}
		return err
	}},
	{temporalKey, "key that seals what goes through Temporal; safer in MIMIR_TEMPORAL_KEY", false, func(s *Settings, text string) error { s.Temporal.Key = text; return nil }},
	{"temporal-namespace", "namespace in Temporal (default default)", false, func(s *Settings, text string) error { s.Temporal.Namespace = text; return nil }},
	{"temporal-queue", "task queue in Temporal (default mimir)", false, func(s *Settings, text string) error { s.Temporal.Queue = text; return nil }},
	{temporalAPIKey, "key for Temporal itself; safer in MIMIR_TEMPORAL_API_KEY", false, func(s *Settings, text string) error { s.Temporal.APIKey = text; return nil }},
	{temporalTLS, "use TLS with Temporal, as its API key or any certificate implies", false, func(s *Settings, text string) error { return toggle(&s.Temporal.TLS, text) }},
	{"temporal-ca", "file of the certificates to trust for Temporal (default: the system's)", true, func(s *Settings, text string) error { s.Temporal.CA = text; return nil }},
	{"temporal-cert", "file of a client certificate for Temporal", true, func(s *Settings, text string) error { s.Temporal.Cert = text; return nil }},
	{"temporal-cert-key", "file of that certificate's key", true, func(s *Settings, text string) error { s.Temporal.CertKeyFile = text; return nil }},
	{"max-runs", "runs that work at once; more queue (default 256)", false, func(s *Settings, text string) error {
		return within(&s.MaxRuns, text, 1, 100_000)
	}},
	{MaxGraphs, "graphs that may be stored (default 64)", false, func(s *Settings, text string) error { return within(&s.MaxGraphs, text, 1, 1024) }},
	{Tools, "toolsets or tools that agents are shown, parted by commas: " + strings.Join(api.Toolsets(), ", ") + ", lean; -NAME leaves one out (default all)", false, setToolsets},
	{Port, "of MCP over HTTP, on 127.0.0.1; 0 for any, or off (default 9042)", false, func(s *Settings, text string) error { return port(&s.Port, text) }},
	{EngramPort, "of Engram's HTTP routes, which pi-engram uses; 0 for any, or off (default 7437)", false, func(s *Settings, text string) error {
		return port(&s.EngramPort, text)
	}},
	{noAuth, "let your own programs use the ports without the token", false, func(s *Settings, text string) error { return toggle(&s.NoAuth, text) }},
	{IntegrityKey, "file of the key that signs receipts (default: one made in the data folder)", true, func(s *Settings, text string) error {
		s.IntegrityKey = text
		return nil
	}},
	{requireKey, "refuse to start unless an integrity key is named", false, func(s *Settings, text string) error { return toggle(&s.requireKey, text) }},
	{Roots, "more folders that agents may index and work in, parted by commas", true, func(s *Settings, text string) error { s.Roots = strings.Split(text, ","); return nil }},
	{sensitive, "more patterns of files that are never indexed, parted by commas; !PATTERN lifts one", false, func(s *Settings, text string) error {
		s.Sensitive = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		return engine.CheckFilePatterns(s.Sensitive)
	}},
	{Socket, "another Unix socket for agents", true, func(s *Settings, text string) error { s.Socket = text; return nil }},
	{notify, "shell command to run when an approval begins to wait", false, func(s *Settings, text string) error { s.Notify = text; return nil }},
	{patience, "seconds with no key in the console until a hook leaves the asking to its agent (default 15)", false, func(s *Settings, text string) error {
		return seconds(&s.Patience, text, 540)
	}},
	{Theme, strings.Join(themes.Names(""), ", ") + ", or a file of yours (default terminal)", false, func(s *Settings, text string) error {
		s.Theme = strings.ToLower(text) // the console says if there is none, which must not stop an agent's hook
		return nil
	}},
	{readOnly, "open a console that changes nothing", false, func(s *Settings, text string) error { return toggle(&s.ReadOnly, text) }},
	{noMouse, "leave the mouse to the terminal", false, func(s *Settings, text string) error { return toggle(&s.NoMouse, text) }},
	{"log-level", "debug, info, warn or error (default info)", false, func(s *Settings, text string) error {
		if s.LogLevel.UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("must be debug, info, warn or error, not %q", text)
		}
		return nil
	}},
}

func oneOf(into *string, text string, allowed ...string) error {
	if *into = strings.ToLower(text); !slices.Contains(allowed, *into) {
		return fmt.Errorf("must be one of %s, not %q", strings.Join(allowed, ", "), text)
	}
	return nil
}

func seconds(into *time.Duration, text string, most int) error {
	var n int
	err := within(&n, strings.TrimSuffix(text, "s"), 1, most)
	*into = time.Duration(n) * time.Second
	return err
}

func port(into *int, text string) error {
	if *into = NoPort; !strings.EqualFold(text, "off") && within(into, text, 0, 65535) != nil {
		return fmt.Errorf("must be a port from 0 to 65535, or off, not %q", text)
	}
	return nil
}

// profiles are the names that stand for others. The last two are Engram's.
var profiles = map[string][]string{
	"all": api.Toolsets(), "lean": slices.Concat(api.LeanMemory, api.LeanRest),
	"agent": {api.ToolsetMemory}, "admin": {"mem_delete", "mem_stats", "mem_timeline", "mem_merge_projects"},
}

var toolName = regexp.MustCompile(`^((mem|memory|graph|ask|permission|vector|get|execute|cancel|code)_[a-z_]+|todo(_list)?|(index|remove)_folder|list_folders)$`)

func setToolsets(s *Settings, text string) error {
	s.Toolsets = nil
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		name, leftOut := strings.CutPrefix(strings.TrimSpace(name), "-")
		if profiles[name] == nil && !slices.Contains(api.Toolsets(), name) && !toolName.MatchString(name) {
			return fmt.Errorf("must be one of %s, all, lean, or the name of a tool, not %q", strings.Join(api.Toolsets(), ", "), name)
		}
		for _, name := range append([]string{name}, profiles[name]...) {
			if leftOut {
				name = "-" + name
			}
			s.Toolsets = append(s.Toolsets, name)
		}
	}
	return nil
}

func toggle(into *bool, text string) (err error) {
	if *into, err = strconv.ParseBool(text); err != nil {
		return fmt.Errorf("must be true or false, not %q", text)
	}
	return nil
}

func within(into *int, text string, least, most int) (err error) {
	if *into, err = strconv.Atoi(text); err != nil || *into < least || *into > most {
		return fmt.Errorf("must be a whole number from %d to %d, not %q", least, most, text)
	}
	return nil
}
