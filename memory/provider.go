package memory

import "fmt"

// An Identity tells one provider from another. It holds no secret, so it may be
// logged and stored.
type Identity struct {
	// ID is the same wherever the URL, the model and the key are the same. It changes
	// when the key is rotated.
	ID string
	// Name is for people, as in "gpt-6-luna at api.openai.com".
	Name string
	// Model is the name under which usage is counted and priced.
	Model string
	// API and Host are for traces, and may be empty: "openai", and "api.openai.com" or "localhost:11434".
	API, Host string
}

// IdentityOf returns the current identity of a [Model] or an [Embedder], which may
// give it with a method Identity() Identity. One that doesn't is known by its type.
func IdentityOf(provider any) Identity {
	if p, ok := provider.(interface{ Identity() Identity }); ok {
		return p.Identity()
	}
	name := fmt.Sprintf("%T", provider)
	return Identity{ID: name, Name: name, Model: name}
}
