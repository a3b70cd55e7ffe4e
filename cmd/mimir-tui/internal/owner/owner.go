package owner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/op"
	"mimir/mcp"
)

// Mode is why a process owns a folder. Its value is what `status` shows.
type Mode string

// The modes of an owner.
const (
	Inspect    Mode = "" // it opens the store for one command, and neither listens nor runs anything
	Console    Mode = "console"
	Serve      Mode = "serve"
	Background Mode = "background" // another Mimir process started it, and a newer version may replace it
	Run        Mode = "run"        // it lasts for one run or script
	Direct     Mode = "mcp"        // it serves one agent on stdio
	ThrowAway  Mode = "throw-away" // as Direct, but on a temporary folder, and it does not listen
)

// Owner is this process while it holds a folder's lock.
type Owner struct {
	folder      Folder
	mode        Mode
	lock        *flock.Flock
	inspectLock *flock.Flock // held only in the mode Inspect
	logFile     *logFile
	log         *slog.Logger
	engine      *engine.Engine
	server      *mcp.Server
	notifier    *notifier
	socket      string // where agents connect

	socketWatcher     sync.WaitGroup
	stopSocketWatcher context.CancelFunc

	// stopRequests carries the first request to stop. Its value is true if a successor follows.
	stopRequests chan bool

	mu             sync.Mutex // guards the two listeners, and folder.Settings.Overrides
	mcpListener    api.Listener
	engramListener api.Listener
}

// AgentVariable names the data folder in the environment of an agent's command.
const AgentVariable = "MIMIR_AGENT_OF"

// becomeOwner opens the engine and starts to listen. It takes over the lock, and releases it if it fails.
func (f Folder) becomeOwner(ctx context.Context, lock *flock.Flock, mode Mode) (*Owner, error) {
	if mode != Inspect {
		if err := f.readHandover(); err != nil {
			return nil, errors.Join(err, lock.Unlock())
		}
	}

	logFile := newLogFile(f.path(LogFile))
	o := &Owner{
		folder:            f,
		mode:              mode,
		lock:              lock,
		inspectLock:       flock.New(f.path(inspectLock)),
		logFile:           logFile,
		log:               slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: f.Settings.LogLevel})),
		stopSocketWatcher: func() {},
		stopRequests:      make(chan bool, 1),
	}
	o.notifier = o.newNotifier()

	var err error
	o.engine, err = engine.Open(ctx, o.engineConfig())
	if err != nil {
		return nil, errors.Join(err, logFile.Close(), lock.Unlock())
	}
	o.server = mcp.NewServer(mcp.Options{
		Registry:     o.engine.Registry,
		Version:      f.Hello.Version,
		Log:          o.log,
		Toolsets:     f.Settings.Toolsets,
		DataDir:      f.Settings.DataDir,
		Greet:        o.greet,
		OnClients:    o.engine.StatusChanged,
		IsWorkFolder: engine.IsWorkFolder,
	})

	if mode == Inspect {
		_ = o.inspectLock.Lock() // without it a hook waits a while before it spools, and loses nothing
		return o, nil
	}
	if err := o.listen(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen: %w", err), o.close(false))
	}
	o.log.Info("owner started", "mode", mode, "version", f.Hello.Version, "pid", os.Getpid())
	o.engine.Start()
	return o, nil
}

func (o *Owner) engineConfig() engine.Config {
	s := o.folder.Settings
	agents := s.Agents
	agents.Environment = []string{AgentVariable + "=" + s.DataDir}
	agents.KeyVariables = s.KeyVariables()
	if program, err := os.Executable(); err == nil && o.mode != ThrowAway { // without it, a host has no memory
		agents.Mimir = host.Setup{Binary: program, DataDir: s.DataDir}
	}
	return engine.Config{
		DataDir:           s.DataDir,
		ConfigDir:         settings.Folder(),
		EngramDir:         settings.EngramFolder(),
		Roots:             s.Roots,
		Sensitive:         s.Sensitive,
		Model:             s.Endpoint,
		Endpoints:         s.Endpoints,
		Prices:            s.Prices,
		EmbedModel:        s.EmbedModel,
		Temporal:          s.Temporal,
		MaxRuns:           s.MaxRuns,
		MaxGraphs:         s.MaxGraphs,
		IntegrityKey:      s.IntegrityKey,
		Code:              s.Code,
		LostIntegrityKeys: s.LostKeys,
		Agents:            agents,
		Servers:           s.Servers,
		Patience:          s.HookWait,
		Temporary:         o.mode == ThrowAway,
		Passive:           o.mode == Inspect,
		Log:               o.log,
		Host:              o,
	}
}

// greet answers a client's hello, with a notice for its user or with a refusal.
// An idle background owner stops for a client of a newer version, which then starts its own.
func (o *Owner) greet(hello mcp.Hello) (notice string, err error) {
	// If the store cannot be read, only the counts are missing. That must not keep `stop` from connecting.
	operator := o.engine.Registry.As(op.Origin{Role: op.Operator})
	status, _ := api.GetStatus.Call(context.Background(), operator, op.None{})

	if isNewer(hello.Version, status.Version) {
		if o.mode == Background && status.Working == 0 && status.Clients == 0 {
			if err := o.Stop(true); err == nil {
				return "", op.Transientf(codeYielding, "the running Mimir is stopping so that a newer version can start")
			}
		}
		notice = fmt.Sprintf("the running Mimir is %s and this one is %s; `mimir-tui restart` brings it up to date",
			status.Version, hello.Version)
	}

	o.mu.Lock()
	ignored := o.folder.Settings.Differences(hello.Wishes)
	o.mu.Unlock()
	if len(ignored) > 0 {
		notice = fmt.Sprintf("the running Mimir keeps its own --%s; to change that, give the same to `mimir-tui restart`",
			strings.Join(ignored, " and --"))
	}
	return notice, o.checkEndpoint(hello, status.Endpoint)
}

// checkEndpoint refuses a client that was told to use another model server than the owner's.
func (o *Owner) checkEndpoint(hello mcp.Hello, endpoint api.Endpoint) error {
	const (
		orOwnFolder = ", or give this one a --data-dir of its own"
		fix         = "; run `mimir-tui restart --%s %s`" + orOwnFolder
	)
	switch {
	case hello.BaseURL != "" && o.folder.Settings.Temporal.Address != "":
		return op.Errorf(op.CodeInvalidParams,
			"the running Mimir sends its calls to %s; leave out --%s and MIMIR_BASE_URL"+orOwnFolder,
			endpoint.URL, settings.BaseURL)
	case hello.BaseURL != "" && !api.SameServer(hello.BaseURL, endpoint.URL):
		return op.Errorf(op.CodeInvalidParams, "the running Mimir uses the model server at %s"+fix,
			endpoint.URL, settings.BaseURL, hello.BaseURL)
	case hello.Provider != "" && endpoint.Provider != "" && hello.Provider != endpoint.Provider:
		return op.Errorf(op.CodeInvalidParams, "the running Mimir uses the provider %s"+fix,
			endpoint.Provider, settings.Provider, hello.Provider)
	}
	return nil
}

// Owner implements engine.Host.
func (o *Owner) Owner() api.Owner {
	o.mu.Lock()
	defer o.mu.Unlock()
	owner := api.Owner{
		Version:      o.folder.Hello.Version,
		Command:      string(o.mode),
		DataDir:      o.folder.Settings.DataDir,
		Socket:       o.socket,
		HTTP:         o.mcpListener,
		Engram:       o.engramListener,
		IntegrityKey: o.folder.Settings.IntegrityKey,
	}
	if o.mode != Inspect {
		owner.PID = os.Getpid()
	}
	return owner
}

// Clients implements engine.Host.
func (o *Owner) Clients() int { return o.server.Clients() }

// ClientRecords implements engine.Host.
func (o *Owner) ClientRecords() []op.Client { return o.server.ClientRecords() }

// SaveModel implements engine.Host.
func (o *Owner) SaveModel(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A flag handed on to the next owner would undo the choice.
	o.folder.Settings.Overrides = o.folder.Settings.Overrides.Without(settings.Model)
	return settings.Save(settings.Model, name)
}

// Stop implements engine.Host. It refuses a restart where no successor could start.
func (o *Owner) Stop(restart bool) error {
	if restart {
		if err := checkWritable(o.Owner().DataDir); err != nil {
			return fmt.Errorf("nothing was restarted, since the data folder cannot be written (%w); "+
				"free some space, or check its permissions", err)
		}
	}
	select {
	case o.stopRequests <- restart:
	default: // an earlier request stands
	}
	return nil
}

// drain lets model calls finish until ctx is done, while clients are still served.
func (o *Owner) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if o.mode != Inspect {
		o.log.Info("owner draining")
	}
	o.engine.Drain(ctx)
}

// close releases the folder. With handOver, the settings and the clients'
// open calls are left for a next owner.
func (o *Owner) close(handOver bool) (err error) {
	o.stopSocketWatcher()
	o.socketWatcher.Wait()
	o.server.Close(!handOver)
	o.notifier.close()
	if handOver {
		o.mu.Lock()
		err = o.folder.writeHandover()
		o.mu.Unlock()
	}
	if o.mode != Inspect {
		o.log.Info("owner stopped", "hand_over", handOver)
	}
	return errors.Join(err, o.inspectLock.Unlock(), o.engine.Close(), o.logFile.Close(), o.lock.Unlock())
}
