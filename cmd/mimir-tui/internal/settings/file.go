package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// Folder returns Mimir's folder among the user's settings.
func Folder() string { return filepath.Join(xdg.ConfigHome, "mimir") }

// ThemeFolder returns where the user's own themes are.
func ThemeFolder() string { return filepath.Join(Folder(), "themes") }

// File returns the path of config.toml, which need not exist.
func File() string { return filepath.Join(Folder(), "config.toml") }

func readText(path string) (string, error) {
	text, err := api.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}

func readFile(path string) (values Values, pool []engine.EndpointConfig, err error) {
	values = Values{}
	text, err := readText(path)
	if err != nil {
		return values, nil, err
	}
	var table map[string]any
	if err := toml.Unmarshal([]byte(text), &table); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			path = fmt.Sprintf("%s:%d", path, line)
		}
		return values, nil, fmt.Errorf(`%s: %s; a line should read like model = "name", with straight quotes and plain spaces`, path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		var fault error
		if spelled(key) != endpoints {
			fault = readEntry(values, path, key, table[key])
		} else if pool, fault = readEndpoints(table[key]); fault != nil {
			fault = fmt.Errorf("%s: %w", path, fault)
		}
		err = errors.Join(err, fault)
	}
	return values, pool, err
}

func spelled(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func readEntry(values Values, path, key string, value any) error {
	name := spelled(key)
	i := slices.IndexFunc(all, func(s setting) bool { return s.name == name })
	if i < 0 {
		names := []string{endpoints}
		for _, s := range all {
			names = append(names, s.name)
		}
		return fmt.Errorf("%s: there is no setting %q%s", path, key, cmp.Or(textual.Suggest(name, names), "; `mimir-tui --help` lists them"))
	}
	if values[name] != "" {
		return fmt.Errorf("%s: %s is set twice, in two spellings; keep one", path, name)
	}
	items, isList := value.([]any)
	if !isList || name != Roots && name != Tools && name != sensitive {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		_, isBool := item.(bool)
		switch item.(type) {
		case string, int64, bool:
			texts[i] = fmt.Sprint(item)
		}
		if texts[i] == "" && item != "" || isBool && !slices.Contains(switches, name) && name != codeMode {
			return fmt.Errorf("%s: %s must be text in quotes, or a whole number", path, key)
		}
	}
	return all[i].accept(values, path+": "+key, strings.Join(texts, ","), filepath.Dir(path))
}

// firstTable takes in the blank lines and comments that lead up to it.
var firstTable = regexp.MustCompile(`(?m)(^[ \t]*(#.*)?\n)*^[ \t]*\[`)

// Save writes one setting to config.toml and leaves the rest of it alone.
func Save(name, value string) error {
	// It matches up to the end of the value, so a comment after that stays.
	setting := regexp.MustCompile(`(?mi)^[ \t]*"?` + name + `"?[ \t]*=[ \t]*("(\\.|[^"\\\n])*"|'[^'\n]*')`)
	path := File()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // people keep such files in a repository, behind a link
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	line := name + " = " + string(jsonval.Encode(value)) // a JSON string is a TOML one
	tables := ""
	if at := firstTable.FindStringIndex(text); at != nil {
		text, tables = text[:at[0]], text[at[0]:]
	}
	if setting.MatchString(text) {
		text = setting.ReplaceAllLiteralString(text, line) + tables
	} else {
		text = strings.TrimLeft(strings.TrimRight(text, "\n")+"\n"+line+"\n", "\n") + tables
	}
	if err := toml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		return fmt.Errorf("set the %s in %s by hand: %w", name, path, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
