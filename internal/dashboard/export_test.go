package dashboard

var BankURL = bankURL

// Patterns lists the pages and the buttons.
func Patterns() (patterns []string) {
	for _, route := range new(dashboard).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
