package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/retaind/retaind/memory"
)

// Price returns what a language model charges: its price in LLMPrices, or else
// LLMInputPrice and LLMOutputPrice.
func (c Config) Price(model string) memory.Price {
	if price, listed := c.prices()[model]; listed {
		return price
	}
	return memory.Price{Input: c.LLMInputPrice, CachedInput: c.LLMInputPrice, CacheWrite: c.LLMInputPrice, Output: c.LLMOutputPrice}
}

// prices returns those of LLMPrices, by model.
func (c Config) prices() map[string]memory.Price {
	prices, _ := parsePrices(c.LLMPrices) // check has refused any that are invalid.
	return prices
}

var errPrices = errors.New(`RETAIND_LLM_PRICES must look like {"my-model": {"input": 0.1, "cached_input": 0.01, "cache_write": 0.125, "output": 0.5}}, ` +
	"with an input price for each model, and no price below 0")

func parsePrices(text string) (map[string]memory.Price, error) {
	if text == "" {
		return nil, nil
	}
	var given map[string]struct {
		Input       *float64 `json:"input"`
		CachedInput *float64 `json:"cached_input"`
		CacheWrite  *float64 `json:"cache_write"`
		Output      float64  `json:"output"`
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.DisallowUnknownFields()
	if !json.Valid([]byte(text)) || dec.Decode(&given) != nil {
		return nil, errPrices
	}
	prices := make(map[string]memory.Price, len(given))
	for model, g := range given {
		if g.Input == nil {
			return nil, errPrices
		}
		// Cached tokens with no price of their own are not free.
		p := memory.Price{Input: *g.Input, CachedInput: *cmp.Or(g.CachedInput, g.Input), CacheWrite: *cmp.Or(g.CacheWrite, g.Input), Output: g.Output}
		if min(p.Input, p.CachedInput, p.CacheWrite, p.Output) < 0 {
			return nil, errPrices
		}
		prices[model] = p
	}
	return prices, nil
}
