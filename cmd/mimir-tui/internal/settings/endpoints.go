package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mimir/engine"
	"mimir/engine/textual"
)

const (
	endpoints    = "endpoints"
	maxEndpoints = 64
)

var (
	endpointName   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,32}$`)
	variableName   = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,63}$`)
	endpointFields = []string{"url", "provider", "models", "concurrency", "context", "key-variable", "prices"}
)

// readEndpoints reads the tables [endpoints.NAME], in the order of their names.
func readEndpoints(value any) (configs []engine.EndpointConfig, err error) {
	tables, isTable := value.(map[string]any)
	if !isTable || len(tables) > maxEndpoints {
		return nil, fmt.Errorf("each of up to %d endpoints is a table that starts with a line such as [endpoints.desk]", maxEndpoints)
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		config := engine.EndpointConfig{Name: name}
		fields, isTable := tables[name].(map[string]any)
		if !isTable || !endpointName.MatchString(name) {
			return nil, fmt.Errorf("%q must be the name of an endpoint, of up to 32 of A-Z a-z 0-9 _ . -, as in [endpoints.desk]", name)
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if fault := readEndpointField(&config, spelled(key), fields[key]); fault != nil {
				err = errors.Join(err, fmt.Errorf("[endpoints.%s] %s %w", name, key, fault))
			}
		}
		if config.URL == "" && err == nil {
			err = fmt.Errorf("[endpoints.%s] needs a url", name)
		}
		configs = append(configs, config)
	}
	return configs, err
}

func readEndpointField(config *engine.EndpointConfig, key string, value any) (err error) {
	switch text := strings.TrimSpace(fmt.Sprint(value)); key {
	case "url":
		config.URL = text
		_, err = engine.ParseBaseURL(cmp.Or(text, "none"))
	case "provider":
		err = oneOf(&config.Provider, text, engine.ProviderOllama, engine.ProviderOpenAI)
	case "concurrency":
		err = within(&config.Concurrency, text, 1, 4096)
	case "context":
		err = within(&config.Context, text, 256, 1<<24)
	case "key-variable":
		if config.KeyVariable, config.APIKey = text, strings.TrimSpace(os.Getenv(text)); !variableName.MatchString(text) {
			err = errors.New("must be the name of a variable, such as OPENAI_API_KEY, and not the key itself")
		}
	case "models":
		names, _ := value.([]any)
		for _, name := range names {
			config.Models = append(config.Models, strings.TrimSpace(fmt.Sprint(name)))
		}
		if config.Models == nil {
			err = errors.New(`must be a list, such as ["llama3.2:3b"]; leave it out for all that the server has`)
		}
	case "prices":
		config.Prices, err = readPrices(value)
	case "base-url", "api-key":
		err = errors.New("is url or key-variable in an endpoint; the second names a variable that holds the key")
	default:
		if _, isTable := value.(map[string]any); isTable {
			return errors.New(`is not a field; a name with a dot in it needs quotes, as in [endpoints."desk.local"]`)
		}
		err = fmt.Errorf("is not a field of an endpoint%s", cmp.Or(textual.Suggest(key, endpointFields), "; they are "+strings.Join(endpointFields, ", ")+", and other settings go above the first table"))
	}
	return err
}

func readPrices(value any) (map[string]engine.Price, error) {
	misshapen := errors.New(`must be for a million tokens, as in { "gpt-4o-mini" = { input = 0.15, output = 0.6 } }, with the name in quotes, or "*" for any model`)
	byModel, isTable := value.(map[string]any)
	if !isTable {
		return nil, misshapen
	}
	prices := map[string]engine.Price{}
	for name, entry := range byModel {
		fields, _ := entry.(map[string]any)
		input, badInput := strconv.ParseFloat(fmt.Sprint(fields["input"]), 64)
		output, badOutput := strconv.ParseFloat(fmt.Sprint(fields["output"]), 64)
		if sane := min(input, output) >= 0 && max(input, output) < 1e9; badInput != nil || badOutput != nil || len(fields) != 2 || !sane {
			return nil, misshapen
		}
		prices[name] = engine.Price{Input: input, Output: output}
	}
	return prices, nil
}
