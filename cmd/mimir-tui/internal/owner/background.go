package owner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/op"
	"mimir/mcp"
)

// BackgroundFlag marks a `serve` that Mimir started, and so may replace.
const BackgroundFlag = "background"

// Summon returns a dialer that starts a background owner when there is none.
func (f Folder) Summon(role op.Role) mcp.Dialer {
	return func(ctx context.Context) (*mcp.Link, error) {
		link, lock, err := f.reach(ctx, role)
		if lock == nil {
			return link, err
		}
		if err := lock.Unlock(); err != nil {
			return nil, err
		}
		// Of many clients that start at once, one starts the owner and the rest find it.
		starting := flock.New(f.path(startLock))
		if err := f.poll(ctx, starting.TryLock); err != nil {
			return nil, err
		}
		defer starting.Close()
		if link, lock, err = f.reach(ctx, role); lock == nil {
			return link, err
		}
		if err := lock.Unlock(); err != nil {
			return nil, err
		}
		return f.spawn(ctx, role)
	}
}

func (f Folder) spawn(ctx context.Context, role op.Role) (link *mcp.Link, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stderr, err := os.OpenFile(f.path(StderrFile), os.O_CREATE|os.O_TRUNC|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	// The settings go by environment, which keeps the key out of ps.
	overrides := settings.Values{settings.DataDir: f.Settings.DataDir}.Over(f.Settings.Overrides)
	serve := exec.Command(self, "serve", "--"+BackgroundFlag) //nolint:noctx,gosec // our own binary, meant to outlive us
	serve.Env, serve.Dir, serve.Stderr = overrides.Environment(), "/", stderr
	serve.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := serve.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- serve.Wait() }()
	err = f.poll(ctx, func() (bool, error) {
		if link, err = f.dial(ctx, role); link != nil || err != nil || len(exited) == 0 {
			return link != nil, err
		}
		said, _ := os.ReadFile(stderr.Name()) // the exit status says enough without it
		why := strings.TrimPrefix(strings.TrimSpace(string(said)), "mimir-tui: ")
		return false, fmt.Errorf("cannot start Mimir in the background: %s", cmp.Or(why, fmt.Sprint(<-exited, "; `mimir-tui serve` shows why")))
	})
	return link, err
}

// bequeath leaves this owner's flags and variables to the next, whoever starts it.
func (f Folder) bequeath() error {
	encoded, err := json.Marshal(f.Settings.Overrides)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(handOverFile), encoded, 0o600, renameio.WithTempDir(f.Settings.DataDir))
}

// checkRoom tries whether a folder takes about what opening the store writes.
func checkRoom(folder string) error {
	probe, err := os.CreateTemp(folder, ".room-")
	if err != nil {
		return err
	}
	_, err = probe.Write(make([]byte, 64<<10))
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// inherit lays this process's settings over what the last owner left, once.
func (f *Folder) inherit() error {
	encoded, err := os.ReadFile(f.path(handOverFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var left settings.Values
	if err := errors.Join(err, os.Remove(f.path(handOverFile)), json.Unmarshal(encoded, &left)); err != nil {
		return fmt.Errorf("cannot take over the last owner's settings: %w; try again without them", err)
	}
	dataDir := f.Settings.DataDir
	f.Settings, err = settings.Resolve(f.Settings.Overrides.Over(left))
	f.Settings.DataDir = dataDir
	return err
}
