package memory

// Usage counts the tokens of a call.
type Usage struct {
	Input  int64
	Output int64
	// CachedInput is the part of Input that the provider read from its cache, and
	// CacheWrite the part that it wrote there.
	CachedInput int64
	CacheWrite  int64
	// Reasoning is the part of Output that the model spent on thinking.
	Reasoning int64
}

// Total is what counts against a budget.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Clamp returns u with no negative count, and no part greater than its whole.
func (u Usage) Clamp() Usage {
	u.Input, u.Output = max(u.Input, 0), max(u.Output, 0)
	u.CachedInput = min(max(u.CachedInput, 0), u.Input)
	u.CacheWrite = min(max(u.CacheWrite, 0), u.Input-u.CachedInput)
	u.Reasoning = min(max(u.Reasoning, 0), u.Output)
	return u
}

// A Price is what a model charges for a million tokens of each kind. Reasoning is
// charged as output.
type Price struct {
	Input       float64
	CachedInput float64
	CacheWrite  float64
	Output      float64
}

// Cost returns what u costs.
func (p Price) Cost(u Usage) float64 {
	u = u.Clamp()
	return (float64(u.Input-u.CachedInput-u.CacheWrite)*p.Input + float64(u.CachedInput)*p.CachedInput +
		float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
}
