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

// readText returns an empty text for a file that does not exist.
func readText(path string) (string, error) {
	text, err := api.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}

// file is what config.toml has.
type file struct {
	values    Values
	endpoints []engine.EndpointConfig
	prices    engine.Prices
	agents    map[string]engine.HostCommand
	servers   map[string]engine.ServerConfig
}

// readFile returns all that is valid in config.toml, and all the errors in it. The values are never nil.
func readFile(path string) (file, error) {
	read := file{values: Values{}}
	text, err := readText(path)
	if err != nil {
		return read, err
	}
	table, err := tomledit.Parse(text)
	if err != nil {
		return read, explainSyntaxError(path, err)
	}

	var errs []error
	for _, key := range slices.Sorted(maps.Keys(table)) {
		switch normaliseKey(key) {
		case endpointsKey:
			if read.endpoints, err = readEndpoints(table[key]); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path, err))
			}
		case pricesKey:
			if read.prices, err = readPrices(table[key]); err != nil {
				errs = append(errs, fmt.Errorf("%s: [prices] %w; other settings go above the first table", path, err))
			}
		case agentsKey:
			if read.agents, err = readAgents(table[key], filepath.Dir(path)); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path, err))
			}
		case serversKey:
			if read.servers, err = readServers(table[key], filepath.Dir(path)); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path, err))
			}
		case "mcp-servers", "mcpservers":
			errs = append(errs, fmt.Errorf("%s: write [servers.NAME] for [%s.NAME]", path, key))
		default:
			errs = append(errs, readEntry(read.values, path, key, table[key]))
		}
	}
	return read, errors.Join(errs...)
}

func explainSyntaxError(path string, err error) error {
	location := path
	if syntaxErr, ok := errors.AsType[*tomledit.SyntaxError](err); ok {
		location = fmt.Sprintf("%s:%d", path, syntaxErr.Line)
		err = syntaxErr.Err
	}
	return fmt.Errorf(`%s: %s; a line should read like model = "name", with straight quotes and plain spaces`,
		location, strings.TrimPrefix(err.Error(), "toml: "))
}

// normaliseKey lets a key be written in any letter case, and with _ for -.
func normaliseKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

// readEntry checks one top-level key of config.toml, and adds it to values.
func readEntry(values Values, path, key string, value any) error {
	name := normaliseKey(key)
	i := slices.IndexFunc(all, func(s setting) bool { return s.name == name })
	if i < 0 {
		return fmt.Errorf("%s: there is no setting %q%s", path, key, suggestSetting(name))
	}
	if values[name] != "" {
		return fmt.Errorf("%s: %s is set twice, in two spellings; keep one", path, name)
	}
	text, isValid := all[i].textOf(value)
	if !isValid {
		return fmt.Errorf("%s: %s must be text in quotes, or a whole number", path, key)
	}
	return all[i].accept(values, path+": "+key, text, filepath.Dir(path))
}

func suggestSetting(typed string) string {
	names := []string{endpointsKey, pricesKey, agentsKey, serversKey}
	for _, s := range all {
		names = append(names, s.name)
	}
	return cmp.Or(textual.Suggest(typed, names), "; `mimir-tui help settings` lists them")
}

// textOf returns a TOML value as a flag would give it, if the setting can take a value of that TOML type.
func (s setting) textOf(value any) (text string, isValid bool) {
	items, isArray := value.([]any)
	if !isArray || s.valueType != TypeList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case string, int64:
		case bool:
			if s.valueType != TypeBool {
				return "", false
			}
		default:
			return "", false
		}
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ","), true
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
