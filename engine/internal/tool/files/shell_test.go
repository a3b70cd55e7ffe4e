package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"mimir/engine/internal/workspace"
)

// BenchmarkAShellCommand runs an empty command in Mimir's own repository, so that it includes working out the policy.
func BenchmarkAShellCommand(b *testing.B) {
	folder, _ := filepath.Abs("../../../..")
	for name, unconfined := range map[string]bool{"confined": false, "unconfined": true} {
		b.Run(name, func(b *testing.B) {
			roots := workspace.Roots{Open: []string{folder}, Private: []string{b.TempDir()}}
			w := &Workspace{Roots: roots, Environment: os.Environ}
			defer w.Close()
			for b.Loop() {
				ended, err := w.RunShell(b.Context(), Shell{Command: ":", Unconfined: unconfined}, time.Minute, nil)
				if err != nil || ended.ExitCode != 0 {
					b.Fatalf("got %+v and %v, want success", ended, err)
				}
			}
		})
	}
}
