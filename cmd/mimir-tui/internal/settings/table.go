package settings

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/themes"
)

// all declares every setting. The flags, the variables, the keys of config.toml and the reference follow from it.
var all = slices.Concat(
	engineSettings, modelSettings, agentSettings, listenerSettings, temporalSettings, consoleSettings,
)

// engineSettings are about the store, runs and files.
var engineSettings = []setting{
	{
		name:        DataDir,
		valueType:   TypePath,
		byDefault:   "mimir in your XDG data folder",
		description: "folder that holds the store, the sockets and the log",
		set:         into(parseText, func(s *Settings) *string { return &s.DataDir }),
	},
	{
		name:        MaxRuns,
		valueType:   TypeInt,
		byDefault:   "256",
		description: "how many runs work at once; further runs wait in a queue",
		set:         into(intBetween(1, 100_000), func(s *Settings) *int { return &s.MaxRuns }),
	},
	{
		name:        MaxGraphs,
		valueType:   TypeInt,
		byDefault:   "64",
		description: "how many graphs may be stored",
		set:         into(intBetween(1, 1024), func(s *Settings) *int { return &s.MaxGraphs }),
	},
	{
		name:         IntegrityKey,
		valueType:    TypePath,
		byDefault:    "a key made in the data folder",
		description:  "file with the key that signs receipts",
		peerVariable: "AGENT_GRAPH_INTEGRITY_KEY_PATH",
		set:          into(parseText, func(s *Settings) *string { return &s.IntegrityKey }),
	},
	{
		name:        requireKey,
		valueType:   TypeBool,
		byDefault:   "false",
		description: "refuse to start unless integrity-key is set",
		set:         into(parseBool, func(s *Settings) *bool { return &s.requireKey }),
	},
	{
		name:        "lost-integrity-keys",
		valueType:   TypeList,
		description: "ids of keys to start without, though the texts redacted under them can then be stored again",
		set:         into(parseList, func(s *Settings) *[]string { return &s.LostKeys }),
	},
	{
		name:        Roots,
		valueType:   TypeList,
		description: "more folders that agents may index and work in, comma-separated",
		holdsPaths:  true,
		set:         into(parseList, func(s *Settings) *[]string { return &s.Roots }),
	},
	{
		name:        sensitiveFiles,
		valueType:   TypeList,
		description: "more patterns of files that are never indexed, comma-separated; !PATTERN lifts a built-in one",
		set:         into(parseFilePatterns, func(s *Settings) *[]string { return &s.Sensitive }),
	},
	{
		name:        LogLevel,
		valueType:   TypeString,
		byDefault:   "info",
		description: "how much is logged: debug, info, warn or error",
		set:         into(parseLogLevel, func(s *Settings) *slog.Level { return &s.LogLevel }),
	},
}

// modelSettings choose the model server and its models.
var modelSettings = []setting{
	{
		name:        BaseURL,
		valueType:   TypeString,
		byDefault:   "$OLLAMA_HOST, or else " + engine.DefaultBaseURL,
		description: "address of the model server",
		set:         into(parseModelServerURL, func(s *Settings) *string { return &s.Endpoint.URL }),
	},
	{
		name:        Provider,
		valueType:   TypeString,
		byDefault:   "ask the server",
		description: "the model server's API: ollama or openai",
		set:         into(parseProvider, func(s *Settings) *string { return &s.Endpoint.Provider }),
	},
	{
		name:         Model,
		valueType:    TypeString,
		byDefault:    "the smallest on Ollama, or the only one",
		description:  "model for nodes that name none",
		peerVariable: "MIMIR_DEFAULT_MODEL",
		set:          into(parseText, func(s *Settings) *string { return &s.Endpoint.Model }),
	},
	{
		name:        EmbedModel,
		valueType:   TypeString,
		description: "embedding model for search by meaning, such as nomic-embed-text",
		set:         into(parseText, func(s *Settings) *string { return &s.EmbedModel }),
	},
	{
		name:        workerModel,
		valueType:   TypeString,
		byDefault:   "the task's if it is installed, or else --model",
		description: "model for agents and workers",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.WorkerModel }),
	},
	{
		name:        reviewerModel,
		valueType:   TypeString,
		byDefault:   "--model",
		description: "model for reviewers",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.ReviewerModel }),
	},
	{
		name:        plannerModel,
		valueType:   TypeString,
		byDefault:   "--model",
		description: "model for the planner",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.PlannerModel }),
	},
	{
		name:         APIKey,
		valueType:    TypeString,
		description:  "key for the model server; safer in MIMIR_API_KEY",
		peerVariable: peerAPIKeyVariable,
		set:          into(parseText, func(s *Settings) *string { return &s.Endpoint.APIKey }),
	},
	{
		name:        Concurrency,
		valueType:   TypeInt,
		byDefault:   "16; 64 through Temporal, and 1 on a worker",
		description: "how many model calls each endpoint gets at once",
		set:         into(parseConcurrency, func(s *Settings) *int { return &s.Endpoint.Concurrency }),
	},
	{
		name:        "reasoning-effort",
		valueType:   TypeString,
		byDefault:   "the model's own",
		description: "how hard models reason: " + strings.Join(graph.Efforts, ", "),
		set:         into(parseEffort, func(s *Settings) *string { return &s.Endpoint.Effort }),
	},
	{
		name:        "context",
		valueType:   TypeInt,
		byDefault:   "32768",
		description: "largest context to ask Ollama for, in tokens",
		set:         into(parseContext, func(s *Settings) *int { return &s.Endpoint.Context }),
	},
}

// agentSettings say what agents may do, and how they reach the operator.
var agentSettings = []setting{
	{
		name:      Tools,
		valueType: TypeList,
		byDefault: "all",
		description: "toolsets or tools that agents are shown, comma-separated: " +
			strings.Join(api.Toolsets(), ", ") + ", lean; -NAME leaves one out",
		set: into(parseToolsets, func(s *Settings) *[]string { return &s.Toolsets }),
	},
	{
		name:        workerHost,
		valueType:   TypeString,
		byDefault:   "Mimir's own agent",
		description: "coding agent that does the work of agents and tasks, such as claude-code or codex",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.WorkerHost }),
	},
	{
		name:        reviewerHost,
		valueType:   TypeString,
		byDefault:   "the worker's, unless --qc-model is set",
		description: "coding agent that reviews tasks",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.ReviewerHost }),
	},
	{
		name:        plannerHost,
		valueType:   TypeString,
		byDefault:   "--worker-host, unless --pm-model is set",
		description: "coding agent that plans",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.PlannerHost }),
	},
	{
		name:        worktreeSetUp,
		valueType:   TypeString,
		description: "command that prepares each new worktree, such as npm ci",
		set:         into(parseText, func(s *Settings) *string { return &s.Agents.WorktreeSetUp }),
	},
	{
		name:        agentAllow,
		valueType:   TypeList,
		description: "workspace tools that agents may use without approval, comma-separated",
		set:         into(parseWorkspaceTools, func(s *Settings) *[]string { return &s.Agents.Allowed }),
	},
	{
		name:           codeMode,
		valueType:      TypeBool,
		byDefault:      "true",
		description:    "whether agents may run scripts",
		peerVariable:   "PCTX_ENABLED",
		flagNeedsValue: true,
		set:            into(parseOff, func(s *Settings) *bool { return &s.Code.Off }),
	},
	{
		name:         pctxURL,
		valueType:    TypeString,
		description:  "address of a pctx server to send scripts to",
		peerVariable: "PCTX_URL",
		set:          into(parsePctxURL, func(s *Settings) *string { return &s.Code.PctxURL }),
	},
	{
		name:        ScriptTime,
		valueType:   TypeDuration,
		byDefault:   "10s",
		description: "CPU time that a script may use",
		set:         into(durationUpTo(time.Hour), func(s *Settings) *time.Duration { return &s.Code.Time }),
	},
	{
		name:        notify,
		valueType:   TypeString,
		description: "shell command to run when an approval starts to wait, or an agent ends its turn or fails",
		set:         into(parseText, func(s *Settings) *string { return &s.Notify }),
	},
	{
		name:        hookWait,
		valueType:   TypeDuration,
		byDefault:   "15s",
		description: "how long after a keypress you count as being at the console, so that Codex waits for your answer there",
		set:         into(durationUpTo(9*time.Minute), func(s *Settings) *time.Duration { return &s.HookWait }),
	},
}

// listenerSettings say where Mimir listens.
var listenerSettings = []setting{
	{
		name:        Port,
		valueType:   TypePort,
		byDefault:   strconv.Itoa(defaultPort),
		description: "port for MCP over HTTP, on 127.0.0.1; 0 for any free port, or off",
		set:         into(parsePort, func(s *Settings) *int { return &s.Port }),
	},
	{
		name:         EngramPort,
		valueType:    TypePort,
		byDefault:    strconv.Itoa(defaultEngramPort),
		description:  "port for Engram's HTTP routes, which pi-engram uses; 0 for any free port, or off",
		peerVariable: "ENGRAM_PORT",
		set:          into(parsePort, func(s *Settings) *int { return &s.EngramPort }),
	},
	{
		name:        NoAuth,
		valueType:   TypeBool,
		byDefault:   "false",
		description: "let your own programs use the ports without the token",
		set:         into(parseBool, func(s *Settings) *bool { return &s.NoAuth }),
	},
	{
		name:        Socket,
		valueType:   TypePath,
		description: "an extra Unix socket for agents",
		set:         into(parseText, func(s *Settings) *string { return &s.Socket }),
	},
}

// temporalSettings send model calls to workers on other machines.
var temporalSettings = []setting{
	{
		name:        Temporal,
		valueType:   TypeString,
		byDefault:   "off",
		description: "address of a Temporal server, through which workers make the model calls; or off",
		set:         into(parseTemporalAddress, func(s *Settings) *string { return &s.Temporal.Address }),
	},
	{
		name:        TemporalKey,
		valueType:   TypeString,
		description: "key that encrypts what goes through Temporal; safer in MIMIR_TEMPORAL_KEY",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.Key }),
	},
	{
		name:        "temporal-namespace",
		valueType:   TypeString,
		byDefault:   "default",
		description: "namespace in Temporal",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.Namespace }),
	},
	{
		name:        "temporal-queue",
		valueType:   TypeString,
		byDefault:   "mimir",
		description: "task queue in Temporal",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.Queue }),
	},
	{
		name:        temporalAPIKey,
		valueType:   TypeString,
		description: "key for Temporal itself; safer in MIMIR_TEMPORAL_API_KEY",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.APIKey }),
	},
	{
		name:        "temporal-tls",
		valueType:   TypeBool,
		byDefault:   "false",
		description: "use TLS with Temporal; an API key or a certificate implies this",
		set:         into(parseBool, func(s *Settings) *bool { return &s.Temporal.TLS }),
	},
	{
		name:        "temporal-ca",
		valueType:   TypePath,
		byDefault:   "the system's",
		description: "file with the certificates to trust for Temporal",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.CA }),
	},
	{
		name:        "temporal-cert",
		valueType:   TypePath,
		description: "file with a client certificate for Temporal",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.Cert }),
	},
	{
		name:        "temporal-cert-key",
		valueType:   TypePath,
		description: "file with the key of the client certificate",
		set:         into(parseText, func(s *Settings) *string { return &s.Temporal.CertKeyFile }),
	},
}

// consoleSettings apply to one console.
var consoleSettings = []setting{
	{
		name:        Theme,
		valueType:   TypeString,
		byDefault:   "terminal",
		description: "colour theme: " + strings.Join(themes.Names(""), ", ") + ", or a file of yours",
		set:         into(parseTheme, func(s *Settings) *string { return &s.Theme }),
	},
	{
		name:        ReadOnly,
		valueType:   TypeBool,
		byDefault:   "false",
		description: "open a console that can change nothing",
		set:         into(parseBool, func(s *Settings) *bool { return &s.ReadOnly }),
	},
	{
		name:        NoMouse,
		valueType:   TypeBool,
		byDefault:   "false",
		description: "leave the mouse to the terminal",
		set:         into(parseBool, func(s *Settings) *bool { return &s.NoMouse }),
	},
}
