package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
)

const forceFlag = "force"

// declareForce gives a command the flag without which it replaces nothing.
func declareForce(command *cobra.Command, usage string) {
	command.Flags().BoolP(forceFlag, "f", false, usage)
}

func forced(command *cobra.Command) bool {
	force, _ := command.Flags().GetBool(forceFlag) // a command without the flag never replaces
	return force
}

// checkTargets refuses paths that exist, unless --force is given. A file in the data folder is refused even then.
func checkTargets(command *cobra.Command, paths ...string) error {
	folder, err := folderOf(command, "cli")
	if err != nil {
		return err
	}
	dataDir, _ := os.Stat(folder.Settings.DataDir) // a folder that is not there holds no target
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil {
			continue // the write reports any fault
		}
		parent, _ := os.Stat(filepath.Dir(path))
		if os.SameFile(parent, dataDir) {
			return usageError(fmt.Errorf("%s is in Mimir's data folder, where no export replaces a file; name another", path))
		}
		if !forced(command) {
			return usageError(fmt.Errorf("%s exists; write elsewhere, or replace it with --force", path))
		}
	}
	return nil
}

// writeExport writes a text to a file that the user named.
func writeExport(command *cobra.Command, path, text string) error {
	return streamExport(command, path, writeText(text))
}

// streamExport writes a file that the user named, with the content that write produces.
func streamExport(command *cobra.Command, path string, write func(io.Writer) error) error {
	if err := checkTargets(command, path); err != nil {
		return err
	}
	return writeFile(path, forced(command), write)
}

func writeText(text string) func(io.Writer) error {
	return func(file io.Writer) error {
		_, err := fmt.Fprintln(file, text)
		return err
	}
}

// writeFile writes a whole file or none. A new file can be read only by this user.
// Without replace it fails if the path exists, also if the path appeared during the write.
func writeFile(path string, replace bool, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usageError(fmt.Errorf("%s is not a regular file; name one", path))
	}
	draft, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return cannotWrite(path, err)
	}
	defer draft.Cleanup() //nolint:errcheck // the write has its own outcome
	if err := write(draft); err != nil {
		return cannotWrite(path, err)
	}
	if !replace {
		if err := claimName(path); err != nil {
			return cannotWrite(path, err)
		}
	}
	return cannotWrite(path, draft.CloseAtomicallyReplace())
}

// claimName creates an empty file, and fails if the name is taken. Unlike a hard link, it works on every file system.
func claimName(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// cannotWrite names the user's file in place of the temporary one. Other errors pass as they are.
func cannotWrite(path string, err error) error {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, cause)
	}
	return err
}
