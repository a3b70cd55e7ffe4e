package memory

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
)

// nearestConfig returns the path of the .engram/config.json that applies to a folder of a checkout, or "".
func nearestConfig(folder string, c repository.Checkout) string {
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	var dirs []string
	for dir := filepath.Clean(folder); len(dir) > len(c.Root); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	for _, dir := range append(dirs, c.Root, c.Path) {
		path := filepath.Join(dir, ".engram", "config.json")
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// configuredProject returns the project that a folder's settings name, if they name one.
func configuredProject(folder string, c repository.Checkout) (string, error) {
	path := nearestConfig(folder, c)
	if path == "" {
		return "", nil
	}
	var config struct {
		Name string `json:"project_name"`
	}
	text, err := api.ReadFile(path)
	if err == nil && strings.TrimSpace(text) != "" {
		plain, _ := hujson.Standardize([]byte(text)) // invalid text comes back unchanged, and fails below
		err = json.Unmarshal(plain, &config)
	}
	if err != nil {
		return "", op.Errorf(op.CodeInvalidParams,
			"the project cannot be read from %s (%v); fix that file, or delete it", path, err)
	}
	return strings.Join(strings.Fields(Clean(config.Name)), " "), nil
}
