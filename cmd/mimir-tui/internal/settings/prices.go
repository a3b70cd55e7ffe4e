package settings

import (
	"errors"
	"fmt"
	"strconv"

	"mimir/engine"
)

const pricesKey = "prices"

var errBadPrices = errors.New(`must be per million tokens, as in { "gpt-4o-mini" = { input = 0.15, output = 0.6 } }` +
	`, with the name in quotes, or "*" for any model; cache-read and cache-write may follow`)

func readPrices(value any) (engine.Prices, error) {
	byModel, isTable := value.(map[string]any)
	if !isTable {
		return nil, errBadPrices
	}
	prices := engine.Prices{}
	for model, entry := range byModel {
		fields, _ := entry.(map[string]any)
		price, isValid := readPrice(fields)
		if !isValid {
			return nil, errBadPrices
		}
		prices[model] = price
	}
	return prices, nil
}

// readPrice gives the tokens of the cache the price of input, unless they have their own.
func readPrice(fields map[string]any) (price engine.Price, isValid bool) {
	amounts := map[string]float64{}
	for name, value := range fields {
		amount, err := strconv.ParseFloat(fmt.Sprint(value), 64)
		if isAmount := err == nil && amount >= 0 && amount < 1e9; !isAmount {
			return price, false
		}
		amounts[normaliseKey(name)] = amount
	}

	take := func(name string, into *float64) (isGiven bool) {
		amount, isGiven := amounts[name]
		if isGiven {
			*into = amount
			delete(amounts, name)
		}
		return isGiven
	}
	isValid = take("input", &price.Input) && take("output", &price.Output)
	price.CacheRead = price.Input
	price.CacheWrite = price.Input
	take("cache-read", &price.CacheRead)
	take("cache-write", &price.CacheWrite)
	return price, isValid && len(amounts) == 0
}
