package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"mimir/engine"
	"mimir/engine/textual"
)

const (
	endpointsKey = "endpoints"
	maxEndpoints = 64
)

var (
	endpointName   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,32}$`)
	variableName   = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,63}$`)
	endpointFields = []string{"url", "provider", "models", "concurrency", "context", "key-variable", "prices"}
)

// readEndpoints reads the tables [endpoints.NAME], in the order of their names.
func readEndpoints(value any) ([]engine.EndpointConfig, error) {
	tables, isTable := value.(map[string]any)
	if !isTable || len(tables) > maxEndpoints {
		return nil, fmt.Errorf("each of up to %d endpoints is a table that starts with a line such as [endpoints.desk]",
			maxEndpoints)
	}

	var (
		configs []engine.EndpointConfig
		errs    []error
	)
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		fields, isTable := tables[name].(map[string]any)
		if !isTable || !endpointName.MatchString(name) {
			return nil, fmt.Errorf(
				"%q must be the name of an endpoint, of up to 32 of A-Z a-z 0-9 _ . -, as in [endpoints.desk]", name)
		}
		config := engine.EndpointConfig{Name: name}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if err := readEndpointField(&config, normaliseKey(key), fields[key]); err != nil {
				errs = append(errs, fmt.Errorf("[endpoints.%s] %s %w", name, key, err))
			}
		}
		if config.URL == "" && len(errs) == 0 {
			errs = append(errs, fmt.Errorf("[endpoints.%s] needs a url", name))
		}
		configs = append(configs, config)
	}
	return configs, errors.Join(errs...)
}

func readEndpointField(config *engine.EndpointConfig, key string, value any) (err error) {
	text := strings.TrimSpace(fmt.Sprint(value))
	switch key {
	case "url":
		config.URL = text
		_, err = engine.ParseBaseURL(cmp.Or(text, "none")) // an empty address would mean the default server
	case "provider":
		config.Provider, err = parseProvider(text)
	case "concurrency":
		config.Concurrency, err = parseConcurrency(text)
	case "context":
		config.Context, err = parseContext(text)
	case "key-variable":
		config.KeyVariable = text
		config.APIKey = strings.TrimSpace(os.Getenv(text))
		if !variableName.MatchString(text) {
			err = errors.New("must be the name of a variable, such as OPENAI_API_KEY, and not the key itself")
		}
	case "models":
		config.Models, err = readModels(value)
	case "prices":
		config.Prices, err = readPrices(value)
	default:
		err = explainUnknownField(key, value)
	}
	return err
}

func explainUnknownField(key string, value any) error {
	if key == BaseURL || key == APIKey {
		return errors.New("is url or key-variable in an endpoint; key-variable names a variable that holds the key")
	}
	if _, isTable := value.(map[string]any); isTable {
		return errors.New(`is not a field; a name with a dot in it needs quotes, as in [endpoints."desk.local"]`)
	}
	hint := textual.Suggest(key, endpointFields)
	if hint == "" {
		hint = "; they are " + strings.Join(endpointFields, ", ") + ", and other settings go above the first table"
	}
	return errors.New("is not a field of an endpoint" + hint)
}

func readModels(value any) ([]string, error) {
	items, _ := value.([]any)
	if len(items) == 0 {
		return nil, errors.New(`must be a list, such as ["llama3.2:3b"]; leave it out for all that the server has`)
	}
	models := make([]string, len(items))
	for i, item := range items {
		models[i] = strings.TrimSpace(fmt.Sprint(item))
	}
	return models, nil
}
