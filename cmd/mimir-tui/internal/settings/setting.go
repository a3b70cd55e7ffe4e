package settings

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"mimir/engine/textual"
)

// The names of the settings that code refers to. A setting has the same name as a flag and in config.toml.
const (
	DataDir      = "data-dir"
	BaseURL      = "base-url"
	Provider     = "provider"
	Model        = "model"
	EmbedModel   = "embed-model"
	APIKey       = "api-key"
	Concurrency  = "concurrency"
	Socket       = "socket"
	Roots        = "roots"
	Tools        = "tools"
	MaxRuns      = "max-runs"
	MaxGraphs    = "max-graphs"
	IntegrityKey = "integrity-key"
	Port         = "port"
	EngramPort   = "engram-port"
	NoAuth       = "no-auth"
	ScriptTime   = "script-time"
	Temporal     = "temporal"
	TemporalKey  = "temporal-key"
	Theme        = "theme"
	ReadOnly     = "read-only"
	NoMouse      = "no-mouse"
	LogLevel     = "log-level"

	workerModel    = "worker-model"
	workerHost     = "worker-host"
	reviewerHost   = "qc-host"
	plannerHost    = "pm-host"
	worktreeSetUp  = "worktree-setup"
	reviewerModel  = "qc-model"
	plannerModel   = "pm-model"
	agentAllow     = "agent-allow"
	codeMode       = "code-mode"
	pctxURL        = "pctx-url"
	temporalAPIKey = "temporal-api-key"
	sensitiveFiles = "sensitive-files"
	notify         = "notify"
	hookWait       = "hook-wait"
	requireKey     = "require-integrity-key"
)

// Type is the kind of value that a setting takes.
type Type string

// The types of settings.
const (
	TypeString   Type = "string"
	TypePath     Type = "path" // in config.toml, relative to that file's folder
	TypeInt      Type = "int"
	TypePort     Type = "port"     // a number, or off
	TypeDuration Type = "duration" // such as 90s or 2m; a bare number is seconds
	TypeBool     Type = "bool"
	TypeList     Type = "list" // comma-separated, a repeated flag, or an array in config.toml
)

// setting is the declaration of one setting.
type setting struct {
	name        string
	valueType   Type
	description string
	// byDefault describes the value that applies if none is given. It is empty if the setting is then unused.
	byDefault string
	// peerVariable is a replaced tool's variable for the same thing. Mimir's own variable wins over it.
	peerVariable string
	// holdsPaths marks a list of paths.
	holdsPaths bool
	// flagNeedsValue marks a bool that is on by default, whose bare flag would do nothing.
	flagNeedsValue bool
	// set parses a text and stores the value. Its error reads on from the setting's name: "must be ...".
	set func(s *Settings, text string) error
}

// into returns a setting's set function, from its parser and the field that takes the value.
func into[T any](parse func(text string) (T, error), field func(*Settings) *T) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(s), err = parse(text)
		return err
	}
}

// variableOf returns the environment variable of a setting.
func variableOf(name string) string {
	return "MIMIR_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// variables returns the setting's environment variables, in order of precedence.
func (s setting) variables() []string {
	if s.peerVariable == "" {
		return []string{variableOf(s.name)}
	}
	return []string{variableOf(s.name), s.peerVariable}
}

// accept checks a text and adds it to values. An error starts with source, which says where the text came from.
// A relative path is taken from baseFolder.
func (s setting) accept(values Values, source, text, baseFolder string) (err error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	switch {
	case s.valueType == TypePath:
		text, err = absolutePath(text, baseFolder)
	case s.holdsPaths:
		text, err = absolutePaths(text, baseFolder)
	}
	if err == nil {
		err = s.set(&Settings{}, text)
	}
	if err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	values[s.name] = text
	return nil
}

func absolutePath(typed, baseFolder string) (string, error) {
	path := textual.Path(typed)
	if !filepath.IsAbs(path) {
		path = filepath.Join(baseFolder, path)
	}
	return filepath.Abs(path)
}

func absolutePaths(list, baseFolder string) (string, error) {
	var paths []string
	for typed := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(typed) == "" {
			continue
		}
		path, err := absolutePath(typed, baseFolder)
		if err != nil {
			return "", err
		}
		paths = append(paths, path)
	}
	return strings.Join(paths, ","), nil
}

// Info describes a setting, for help and for the reference.
type Info struct {
	// Name is the flag without its dashes, and the key in config.toml.
	Name string
	// Variable is the environment variable. PeerVariable, if it is set, is a replaced tool's, which is read too.
	Variable, PeerVariable string
	Type                   Type
	// Default is a value or a phrase. It is empty if the setting is unused by default.
	Default     string
	Description string
}

// List describes every setting, with related settings together.
func List() []Info {
	infos := make([]Info, len(all))
	for i, s := range all {
		infos[i] = Info{
			Name:         s.name,
			Variable:     variableOf(s.name),
			PeerVariable: s.peerVariable,
			Type:         s.valueType,
			Default:      s.byDefault,
			Description:  s.description,
		}
	}
	return infos
}

// Declare adds a flag for each setting.
func Declare(flags *pflag.FlagSet) {
	for _, s := range all {
		if s.valueType == TypeBool && !s.flagNeedsValue {
			flags.Bool(s.name, false, s.description)
			continue
		}
		usage := s.description
		if s.byDefault != "" {
			usage += " (default: " + s.byDefault + ")"
		}
		flags.Var(&flagValue{valueType: s.valueType}, s.name, usage)
	}
}

// flagValue is the text of a setting's flag. Load checks the text, and not the flag parser, for two reasons: all errors
// in the settings are reported together, and a bad flag must not give a hook the exit code of a usage error.
type flagValue struct {
	valueType Type
	text      string
}

func (v *flagValue) String() string { return v.text }

// Set adds to a list, and replaces any other value.
func (v *flagValue) Set(text string) error {
	if v.valueType == TypeList && v.text != "" && text != "" {
		text = v.text + "," + text
	}
	v.text = text
	return nil
}

// Type returns the word that help shows after the flag's name.
func (v *flagValue) Type() string {
	if v.valueType == TypeBool {
		return "true|false" // for "bool", pflag would show a flag that takes no value
	}
	return string(v.valueType)
}
