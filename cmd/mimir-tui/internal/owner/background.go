package owner

import (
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

// DialOrStart returns a dialer that starts a background owner if the folder has no owner.
func (f Folder) DialOrStart(role op.Role) mcp.Dialer {
	return func(ctx context.Context) (*mcp.Link, error) {
		if link, err := f.dialIfOwned(ctx, role); link != nil || err != nil {
			return link, err
		}

		// Of many clients that start at once, one starts the owner. The rest wait for this lock, and then find it.
		starting := flock.New(f.path(startLock))
		if err := f.poll(ctx, starting.TryLock); err != nil {
			return nil, err
		}
		defer starting.Close()
		if link, err := f.dialIfOwned(ctx, role); link != nil || err != nil {
			return link, err
		}
		return f.startInBackground(ctx, role)
	}
}

// startInBackground starts an owner in a session of its own, and returns a link to it.
func (f Folder) startInBackground(ctx context.Context, role op.Role) (*mcp.Link, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stderr, err := os.OpenFile(f.path(StderrFile), os.O_CREATE|os.O_TRUNC|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	// The settings are passed as variables, because ps would show a key among the arguments.
	overrides := settings.Values{settings.DataDir: f.Settings.DataDir}.Over(f.Settings.Overrides)
	serve := exec.Command(self, "serve", "--"+BackgroundFlag) //nolint:noctx,gosec // our own binary, meant to outlive us
	serve.Env = overrides.Environment()
	serve.Dir = "/"
	serve.Stderr = stderr
	serve.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := serve.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- serve.Wait() }()

	var link *mcp.Link
	err = f.poll(ctx, func() (done bool, err error) {
		link, err = f.dial(ctx, role)
		if link != nil || err != nil {
			return true, err
		}
		select {
		case exitErr := <-exited:
			return true, f.explainFailedStart(exitErr)
		default:
			return false, nil
		}
	})
	return link, err
}

func (f Folder) explainFailedStart(exitErr error) error {
	printed, _ := os.ReadFile(f.path(StderrFile)) // without it, the exit status is shown
	reason := strings.TrimPrefix(strings.TrimSpace(string(printed)), "mimir-tui: ")
	if reason == "" {
		reason = fmt.Sprint(exitErr, "; `mimir-tui serve` shows why")
	}
	return fmt.Errorf("cannot start Mimir in the background: %s", reason)
}

// writeHandover saves this owner's flags and variables for the next owner, whoever starts that.
func (f Folder) writeHandover() error {
	encoded, err := json.Marshal(f.Settings.Overrides)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(handoverFile), encoded, 0o600, renameio.WithTempDir(f.Settings.DataDir))
}

// checkWritable writes about as much to a folder as opening the store does, and removes it again.
func checkWritable(folder string) error {
	probe, err := os.CreateTemp(folder, ".room-")
	if err != nil {
		return err
	}
	_, err = probe.Write(make([]byte, 64<<10))
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// readHandover applies this process's settings over the settings that the last owner saved, and deletes the file.
func (f *Folder) readHandover() error {
	path := f.path(handoverFile)
	encoded, readErr := os.ReadFile(path)
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil
	}
	removeErr := os.Remove(path) // also if it is unreadable, so that the next start succeeds
	var saved settings.Values
	decodeErr := json.Unmarshal(encoded, &saved)
	if err := errors.Join(readErr, removeErr, decodeErr); err != nil {
		const advice = "run this again to start without them"
		return fmt.Errorf("cannot read the settings that the previous Mimir left: %w; %s", err, advice)
	}

	merged, err := settings.Resolve(f.Settings.Overrides.Over(saved))
	merged.DataDir = f.Settings.DataDir
	f.Settings = merged
	return err
}
