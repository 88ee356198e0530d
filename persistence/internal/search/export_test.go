package search

const (
	SampleSize      = sampleSize
	MaxTracedFacts  = maxTracedFacts
	MaxCitedSources = maxCitedSources
)

var EstimateTokens = estimateTokens
