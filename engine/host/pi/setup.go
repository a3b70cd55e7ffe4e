package pi

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/host"
	"mimir/engine/host/edit"
)

//go:embed package.json index.ts src skills
var extension embed.FS

const gateOption = "gate"

// extensionConfig tells the extension where Mimir is.
type extensionConfig struct {
	Binary  string `json:"binary"`
	DataDir string `json:"dataDir,omitempty"`
	Gate    bool   `json:"gate"`
}

func configFolder() string { return host.ConfigFolder(folderVariable, ".pi", "agent") }

// extensionFolder is where Pi loads the extension from, with no entry in its settings.
func extensionFolder() string { return filepath.Join(configFolder(), "extensions", "mimir") }

func extensionConfigFile() string { return filepath.Join(extensionFolder(), "config.json") }

func savedConfig() (config extensionConfig) {
	edit.ReadJSON(extensionConfigFile(), &config)
	return config
}

// Found implements host.Installer.
func (Host) Found() bool { return host.IsInstalled(configFolder(), "pi") }

// Binary implements host.Installer.
func (Host) Binary() string { return savedConfig().Binary }

// Options implements host.Installer.
func (Host) Options() []host.Option {
	return []host.Option{{
		Name:  gateOption,
		Usage: "make Pi ask before it runs a command or changes a file; --gate=false turns that off",
	}}
}

// Obstacles implements host.Installer.
func (Host) Obstacles() []string { return nil }

// NextStep implements host.Installer.
func (Host) NextStep() string {
	return "Start Pi, or type /reload in it; /mimir-status says whether memory is online."
}

// Plan implements host.Installer.
func (Host) Plan(setup host.Setup) (edit.Changes, error) {
	var plan edit.Plan
	plan.Replace(extensionConfigFile(), configText(setup))
	planBundle(&plan, ".", extensionFolder(), setup)
	// Pi takes only code from an extension's folder, so the skill is installed separately.
	planBundle(&plan, "skills/mimir", filepath.Join(configFolder(), "skills", "mimir"), setup)
	plan.EditJSON(filepath.Join(configFolder(), "mcp.json"), func(root edit.Node) {
		// The extension provides the memory tools itself.
		if server, exists := host.SetServer(root, setup, "lean,-memory,-permission_prompt"); exists {
			server.Set("exposure", "direct")
		}
	})
	return plan.Result()
}

// configText returns the text of the extension's config.json, which is empty if the file is to be removed.
func configText(setup host.Setup) string {
	if setup.Remove {
		return ""
	}
	gate, isChosen := setup.Options[gateOption]
	if !isChosen {
		gate = savedConfig().Gate
	}
	config := extensionConfig{Binary: setup.Binary, DataDir: setup.DataDir, Gate: gate}
	text, _ := json.MarshalIndent(config, "", "  ") // it has only strings and a boolean
	return string(text) + "\n"
}

// planBundle copies a folder of the extension to target, and removes the sources that only an older version had.
func planBundle(plan *edit.Plan, source, target string, setup host.Setup) {
	texts := map[string]string{} // an empty text removes the file
	for _, path := range filesIn(os.DirFS(target)) {
		if strings.HasSuffix(path, ".ts") {
			texts[path] = ""
		}
	}

	shipped, _ := fs.Sub(extension, source) // the path is a constant
	for _, path := range filesIn(shipped) {
		texts[path] = ""
		if !setup.Remove {
			text, _ := fs.ReadFile(shipped, path) // it is embedded
			texts[path] = string(text)
		}
	}
	plan.Bundle(target, texts)
}

// filesIn returns the paths of the files in a tree. A tree that does not exist has none.
func filesIn(tree fs.FS) (paths []string) {
	_ = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}
