package themes

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// files returns the paths of the user's themes, by name.
func files(folder string) map[string]string {
	paths := map[string]string{}
	entries, _ := os.ReadDir(folder) // most users have none
	for _, entry := range entries {
		if name, isTheme := strings.CutSuffix(strings.ToLower(entry.Name()), ".toml"); isTheme {
			paths[name] = filepath.Join(folder, entry.Name())
		}
	}
	return paths
}

// Names lists the built-in themes, the default first, and then those in a folder.
func Names(folder string) []string {
	var own []string
	for name := range files(folder) {
		if _, taken := palettes[name]; !taken {
			own = append(own, name)
		}
	}
	slices.Sort(own)
	return append(builtIn(), own...)
}

// Load returns a theme from the folder, or else a built-in theme. With an error it returns the default colours.
func Load(name, folder string) (Theme, error) {
	name = cmp.Or(name, terminal)
	if path := files(folder)[name]; path != "" {
		colours, bold, err := readPalette(path)
		if err != nil {
			return palettes[terminal].theme(name, false), fmt.Errorf("%s: %w", path, err)
		}
		return colours.theme(name, bold), nil
	}
	if colours, isBuiltIn := palettes[name]; isBuiltIn {
		return colours.theme(name, name == highContrast), nil
	}
	err := fmt.Errorf("there is no theme %q; choose one of %s", name, strings.Join(Names(folder), ", "))
	return palettes[terminal].theme(terminal, false), err
}

var colourForm = regexp.MustCompile(`^(#[0-9a-fA-F]{3}|#[0-9a-fA-F]{6}|25[0-5]|2[0-4]\d|1?\d?\d)$`)

// readPalette reads a theme file. bold says that the theme is based on high-contrast.
func readPalette(path string) (_ palette, bold bool, _ error) {
	given, err := readEntries(path)
	if err != nil {
		return palette{}, false, err
	}
	base := cmp.Or(given["base"], terminal)
	delete(given, "base")
	colours, known := palettes[base]
	if !known {
		return palette{}, false, fmt.Errorf("base must be one of %s, not %q", strings.Join(builtIn(), ", "), base)
	}
	for role, colour := range given {
		if err := colours.set(role, colour); err != nil {
			return palette{}, false, err
		}
	}
	return colours, base == highContrast, nil
}

// readEntries returns the keys and values of a TOML file, in lower case.
func readEntries(path string) (map[string]string, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // the TOML parser reports any bad bytes
	var entries map[string]any
	if err := toml.Unmarshal(text, &entries); err != nil {
		line := 0
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decodeErr.Position()
		}
		return nil, fmt.Errorf(`line %d should read like accent = "#6cb6ff", with straight quotes (%w)`, line, err)
	}
	given := map[string]string{}
	for key, value := range entries {
		given[strings.ToLower(key)] = strings.ToLower(strings.TrimSpace(fmt.Sprint(value)))
	}
	return given, nil
}

func (p *palette) set(role, colour string) error {
	fields := map[string]*string{
		"dim": &p.Dim, "border": &p.Border, "accent": &p.Accent, "good": &p.Good, "warn": &p.Warn, "bad": &p.Bad,
	}
	field := fields[role]
	if field == nil {
		return fmt.Errorf("there is no role %q; the roles are dim, border, accent, good, warn and bad", role)
	}
	if !colourForm.MatchString(colour) {
		return fmt.Errorf(`%s must be a colour such as "#6cb6ff", or a number from 0 to 255, not %q`, role, colour)
	}
	*field = colour
	return nil
}
