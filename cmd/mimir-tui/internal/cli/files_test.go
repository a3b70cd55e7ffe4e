package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileThatAppearsDuringAnExportIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "export.json")
	err := writeFile(path, false, func(io.Writer) error { return os.WriteFile(path, []byte("mine"), 0o600) })
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want %v", err, fs.ErrExist)
	}
	if got, _ := os.ReadFile(path); string(got) != "mine" {
		t.Errorf("the file has %q, want it untouched", got)
	}
}
