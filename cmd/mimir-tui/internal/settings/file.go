package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/host/edit"
	"mimir/engine/host/tomledit"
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
	table, err := tomledit.Parse(text)
	if err != nil {
		if syntax, ok := errors.AsType[*tomledit.SyntaxError](err); ok {
			err = syntax.Err
			line := syntax.Line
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

// Save writes one setting to config.toml and leaves the rest of the file alone.
func Save(name, value string) error {
	path := File()
	before, err := readText(path)
	if err != nil {
		return err
	}
	after, err := tomledit.SetString(before, name, value)
	if err != nil {
		return fmt.Errorf("set the %s in %s by hand: %w", name, path, err)
	}
	return edit.Changes{{Path: path, Before: before, After: after}}.Apply()
}
