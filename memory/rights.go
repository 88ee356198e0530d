package memory

// Deleted counts what a deletion removed. What rested on other events too is derived again.
type Deleted struct {
	Events       int `json:"events"`
	Facts        int `json:"facts"`
	Observations int `json:"observations"`
}

// A Rebuild is what deriving a bank again should take, going by a sample of it.
type Rebuild struct {
	// Started is set if this request began it, and Running if the bank is now being rebuilt.
	Started bool `json:"started"`
	Running bool `json:"running"`
	// Events counts those that are read again.
	Events int64 `json:"events"`
	// The rest leave out failed calls, embeddings and mental models. OutputTokens
	// takes every answer to be as long as it may be. Cost is 0 unless prices are set.
	Calls        int64   `json:"calls"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	Cost         float64 `json:"cost"`
}

// Imported counts what an export holds for a bank.
type Imported struct {
	Events       int `json:"events"`
	Facts        int `json:"facts"`
	Observations int `json:"observations"`
	MentalModels int `json:"mental_models"`
	// Repeated is set if the bank had those events already, so that nothing was changed.
	Repeated bool `json:"repeated"`
	// Skipped names the settings in the file that the caller may not set.
	Skipped []string `json:"skipped_settings,omitempty"`
}
