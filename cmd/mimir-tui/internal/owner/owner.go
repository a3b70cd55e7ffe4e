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
	"mimir/engine/op"
	"mimir/mcp"
)

// Mode is why a process owns a folder. Its value is what `status` shows.
type Mode string

// The modes of an owner.
const (
	Looking    Mode = "" // it reads the store, and neither listens nor runs anything
	Console    Mode = "console"
	Serve      Mode = "serve"
	Background Mode = "background"
	Run        Mode = "run"
	Direct     Mode = "mcp"
	ThrowAway  Mode = "throw-away" // it runs graphs and does not listen
)

// Owner is this process while it holds a folder's lock.
type Owner struct {
	folder  Folder
	mode    Mode
	lock    *flock.Flock
	looking *flock.Flock // locked in the mode Looking
	logFile *logFile
	log     *slog.Logger
	engine  *engine.Engine
	server  *mcp.Server
	socket  string

	keeping     sync.WaitGroup // the sockets
	stopKeeping context.CancelFunc

	// asked carries the first request to stop; true says that a successor follows.
	asked     chan bool
	announcer *announcer

	mu           sync.Mutex // guards the listeners and folder.Settings.Overrides
	http, engram api.Listener
}

// AgentVariable names the data folder in the environment of an agent's command.
const AgentVariable = "MIMIR_AGENT_OF"

// own opens the engine under a lock that it takes over, and releases if it fails.
func (f Folder) own(ctx context.Context, lock *flock.Flock, mode Mode) (_ *Owner, err error) {
	if mode != Looking {
		if err := f.inherit(); err != nil {
			return nil, errors.Join(err, lock.Unlock())
		}
	}
	logFile := newLogFile(f.path(LogFile))
	log := slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: f.Settings.LogLevel}))
	o := &Owner{
		folder: f, mode: mode, lock: lock, logFile: logFile, log: log, asked: make(chan bool, 1),
		looking: flock.New(f.path(lookLock)), stopKeeping: func() {},
	}
	o.announcer = o.newAnnouncer()
	agents := f.Settings.Agents
	agents.Environment = []string{AgentVariable + "=" + f.Settings.DataDir}
	agents.KeyVariables = f.Settings.KeyVariables()
	o.engine, err = engine.Open(ctx, engine.Config{
		DataDir: f.Settings.DataDir, ConfigDir: settings.Folder(), Roots: f.Settings.Roots, Model: f.Settings.Endpoint,
		MaxRuns: f.Settings.MaxRuns, MaxGraphs: f.Settings.MaxGraphs, IntegrityKey: f.Settings.IntegrityKey, EngramDir: settings.EngramFolder(),
		EmbedModel: f.Settings.EmbedModel, Sensitive: f.Settings.Sensitive, Code: f.Settings.Code, Agents: agents, Endpoints: f.Settings.Endpoints, Temporal: f.Settings.Temporal,
		Patience: f.Settings.HookWait, Temporary: mode == ThrowAway, Passive: mode == Looking, Log: log, Host: o,
	})
	if err != nil {
		return nil, errors.Join(err, logFile.Close(), lock.Unlock())
	}
	o.server = mcp.NewServer(mcp.Options{
		Registry: o.engine.Registry, Version: f.Hello.Version, Log: log, Toolsets: f.Settings.Toolsets,
		DataDir: f.Settings.DataDir, Greet: o.greet, OnClients: o.engine.StatusChanged,
		IsWorkFolder: engine.IsWorkFolder,
	})
	if mode == Looking {
		_ = o.looking.Lock() // without it a hook waits a while before it spools, and loses nothing
		return o, nil
	}
	if err := o.listen(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen: %w", err), o.close(false))
	}
	log.Info("owner started", "mode", mode, "version", f.Hello.Version, "pid", os.Getpid())
	o.engine.Start()
	return o, nil
}

// greet refuses a client that was told to use another endpoint, and makes way
// for a newer one if nothing would be disturbed.
func (o *Owner) greet(hello mcp.Hello) (notice string, err error) {
	// A store that cannot be read leaves out only the counts, and must not keep `stop` from getting in.
	status, _ := api.GetStatus.Call(context.Background(), o.engine.Registry.As(op.Origin{Role: op.Operator}), op.None{})
	if newer(hello.Version, status.Version) {
		if o.mode == Background && status.Working == 0 && status.Clients == 0 && o.Stop(true) == nil {
			return "", op.Transientf(codeYielding, "the owner is making way")
		}
		notice = fmt.Sprintf("the running Mimir is %s and this one is %s; `mimir-tui restart` brings it up to date", status.Version, hello.Version)
	}
	o.mu.Lock()
	unmet := o.folder.Settings.Differences(hello.Wishes)
	o.mu.Unlock()
	if len(unmet) > 0 {
		notice = fmt.Sprintf("the running Mimir keeps its own --%s; to change that, give the same to `mimir-tui restart`", strings.Join(unmet, " and --"))
	}
	const mend = "; run `mimir-tui restart --%s %s`, or give this one a --data-dir of its own"
	switch endpoint := status.Endpoint; {
	case hello.BaseURL != "" && o.folder.Settings.Temporal.Address != "":
		err = op.Errorf(op.CodeInvalidParams, "the running Mimir sends its calls to %s; leave out --%s and MIMIR_BASE_URL, or give this one a --data-dir of its own", endpoint.URL, settings.BaseURL)
	case hello.BaseURL != "" && !api.SameServer(hello.BaseURL, endpoint.URL):
		err = op.Errorf(op.CodeInvalidParams, "the running Mimir uses the model server at %s"+mend, endpoint.URL, settings.BaseURL, hello.BaseURL)
	case hello.Provider != "" && endpoint.Provider != "" && hello.Provider != endpoint.Provider:
		err = op.Errorf(op.CodeInvalidParams, "the running Mimir uses the provider %s"+mend, endpoint.Provider, settings.Provider, hello.Provider)
	}
	return notice, err
}

// Owner implements engine.Host.
func (o *Owner) Owner() api.Owner {
	o.mu.Lock()
	defer o.mu.Unlock()
	owner := api.Owner{
		Version: o.folder.Hello.Version, Command: string(o.mode), DataDir: o.folder.Settings.DataDir, Socket: o.socket,
		HTTP: o.http, Engram: o.engram, IntegrityKey: o.folder.Settings.IntegrityKey,
	}
	if o.mode != Looking {
		owner.PID = os.Getpid()
	}
	return owner
}

// Clients implements engine.Host.
func (o *Owner) Clients() int { return o.server.Clients() }

// Visitors implements engine.Host.
func (o *Owner) Visitors() []op.Visitor { return o.server.Visitors() }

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
		if err := checkRoom(o.Owner().DataDir); err != nil {
			return fmt.Errorf("nothing was restarted, since the data folder cannot be written (%w); free some space, or check its permissions", err)
		}
	}
	select {
	case o.asked <- restart:
	default:
	}
	return nil
}

// drain lets model calls finish until ctx is done, while clients are still served.
func (o *Owner) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if o.mode != Looking {
		o.log.Info("owner draining")
	}
	o.engine.Drain(ctx)
}

// close lets go of the folder. With handOver, the settings and the clients'
// open calls are left for a next owner.
func (o *Owner) close(handOver bool) (err error) {
	o.stopKeeping()
	o.keeping.Wait()
	o.server.Close(!handOver)
	o.announcer.close()
	if handOver {
		o.mu.Lock()
		err = o.folder.bequeath()
		o.mu.Unlock()
	}
	if o.mode != Looking {
		o.log.Info("owner stopped", "hand_over", handOver)
	}
	return errors.Join(err, o.looking.Unlock(), o.engine.Close(), o.logFile.Close(), o.lock.Unlock())
}
