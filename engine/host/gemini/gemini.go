// Package gemini is all that Mimir knows of Gemini CLI.
package gemini

import (
	"fmt"
	"path/filepath"

	"mimir/engine/host"
	"mimir/engine/host/edit"
)

const (
	name = "gemini"
	// homeVariable names another home folder for Gemini CLI.
	homeVariable = "GEMINI_CLI_HOME"
)

// Host is Gemini CLI.
type Host struct{}

var (
	_ host.Installer = Host{}
	_ host.Probed    = Host{}
)

func configFolder() string { return filepath.Join(host.ConfigFolder(homeVariable), ".gemini") }

func settingsFile() string { return filepath.Join(configFolder(), "settings.json") }

// Name implements host.Host.
func (Host) Name() string { return name }

// Title implements host.Host.
func (Host) Title() string { return "Gemini CLI" }

// ResumeCommand implements host.Host.
func (Host) ResumeCommand(sessionID, _ string) []string {
	if !host.IsUUID(sessionID) {
		return nil
	}
	return []string{name, "--resume", sessionID}
}

// RecognisesSessionID implements host.Host. Other hosts use UUIDs too.
func (Host) RecognisesSessionID(string) bool { return false }

// Found implements host.Installer.
func (Host) Found() bool { return host.IsInstalled(configFolder(), name) }

// Binary implements host.Installer.
func (Host) Binary() string { return host.ServerCommand(settingsFile()) }

// Options implements host.Installer.
func (Host) Options() []host.Option { return nil }

// Conflict implements host.Installer.
func (Host) Conflict() (*host.Conflict, error) { return nil, nil }

// NextStep implements host.Installer.
func (Host) NextStep() string { return "Start Gemini CLI again." }

// Obstacles implements host.Installer.
func (h Host) Obstacles() []string {
	var settings struct{ HooksConfig struct{ Enabled *bool } }
	edit.ReadJSON(settingsFile(), &settings)
	if enabled := settings.HooksConfig.Enabled; h.Binary() == "" || enabled == nil || *enabled {
		return nil
	}
	return []string{fmt.Sprintf(`runs no hooks; remove "enabled": false under "hooksConfig" in %s`, settingsFile())}
}

// Plan implements host.Installer.
func (Host) Plan(setup host.Setup) (edit.Changes, error) {
	var plan edit.Plan
	plan.EditJSON(settingsFile(), func(root edit.Node) {
		if server, exists := host.SetServer(root, setup, "lean"); exists {
			// Gemini CLI withholds from a server any variable that looks like a key, unless the entry names it.
			for _, variable := range setup.KeyVariables {
				if server.Find("env").Find(variable).Equals(nil) {
					server.Object("env").Set(variable, "$"+variable)
				}
			}
		}
		protocol.Set(root, setup)
	})
	host.PlanGuidance(&plan, filepath.Join(configFolder(), "GEMINI.md"), setup)
	return plan.Result()
}
