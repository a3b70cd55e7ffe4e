package host

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed pi/package.json pi/index.ts pi/src pi/skills
var piPackage embed.FS

// piConfig tells the package where Mimir is.
type piConfig struct {
	Binary  string `json:"binary"`
	DataDir string `json:"dataDir,omitempty"`
	Gate    bool   `json:"gate"`
}

func pi() Agent {
	a := Agent{
		Name: "pi", Title: "Pi", Dir: folder("PI_CODING_AGENT_DIR", ".pi", "agent"), program: "pi",
		Next: "Start Pi, or type /reload in it; /mimir-status says whether memory is online.",
	}
	// Pi loads the package from there with no entry in its settings, but takes only its code.
	home := filepath.Join(a.Dir, "extensions", "mimir")
	saved := func() (config piConfig) {
		readJSON(filepath.Join(home, "config.json"), &config)
		return config
	}
	a.binary = func() string { return saved().Binary }
	a.plan = func(p *plan, s Setup) {
		config := piConfig{s.Binary, s.DataDir, saved().Gate}
		if s.Gate != nil {
			config.Gate = *s.Gate
		}
		text, _ := json.MarshalIndent(config, "", "  ") // it has only strings and a switch
		p.own(filepath.Join(home, "config.json"), string(text)+"\n", s.Remove)
		p.ship("pi", home, s.Remove)
		p.ship("pi/skills/mimir", filepath.Join(a.Dir, "skills", "mimir"), s.Remove)
		p.editJSON(filepath.Join(a.Dir, "mcp.json"), func(root node) {
			setServer(root, s, "lean,-memory,-permission_prompt").set("exposure", "direct") // the package has the tools of memory
		})
	}
	return a
}

// ship makes a folder hold the files of a part of the package, and none that an older one had.
func (p *plan) ship(source, target string, remove bool) {
	files, _ := fs.Sub(piPackage, source) // the path is ours
	first := len(p.changes)
	for _, tree := range []fs.FS{files, os.DirFS(target)} {
		_ = fs.WalkDir(tree, ".", func(name string, file fs.DirEntry, err error) error { // a folder that is not there has no files
			if err != nil || file.IsDir() || name == "config.json" {
				return err
			}
			text, unshipped := fs.ReadFile(files, name)
			if tree == files || unshipped != nil && strings.HasSuffix(name, ".ts") {
				p.own(filepath.Join(target, name), string(text), remove)
			}
			return nil
		})
	}
	for i := first; i < len(p.changes); i++ {
		p.changes[i].shipped = target
	}
}
