package persistence

import (
	"context"
	"slices"
	"time"
)

// supersededBy reports whether a version takes the place of the current one. Their
// own timestamps decide if both have one, and else the order of publishing.
func (c cutoff) supersededBy(stated time.Time, published int64) bool {
	if !stated.IsZero() && !c.stated.IsZero() && !stated.Equal(c.stated) {
		return stated.After(c.stated)
	}
	return published >= c.replaced
}

// partsHash is equal for versions with the same ids and contents, in any order.
func partsHash(version []arrival) []byte {
	parts := make([]string, len(version))
	for i, a := range version {
		parts[i] = string(digest(a.ID, a.Content))
	}
	slices.Sort(parts)
	return digest(parts...)
}

// isNews tells a version that changes its document from one that is only sent again.
func (in *intake) isNews(ctx context.Context, document documentKey, version []arrival, parts []byte) (bool, error) {
	first := version[0]
	var earlier [][]byte
	switch {
	case !first.Listed && !first.Turn:
		_, known := in.known[eventKey{first.Bank, first.ID}]
		return !known, nil
	case first.VersionID != "":
		collect(in.tx, &earlier, `SELECT parts FROM versions WHERE bank = $1 AND document = $2 AND id = $3`,
			document.bank, document.hash(), digest(first.VersionID))
	case slices.ContainsFunc(version, func(a arrival) bool { return a.Turn }):
		return true, nil
	default:
		// With no id, an old list that is sent again can't be told from a return to it.
		collect(in.tx, &earlier, `SELECT parts FROM cutoffs WHERE bank = $1 AND document = $2`, document.bank, document.hash())
	}
	err := in.flush(ctx)
	return len(earlier) == 0 || !slices.Equal(earlier[0], parts), err
}

// recordVersion lets isNews know a list or a conversation by its id. Some publishers
// keep one id for all versions, so the id stands for the last that counted.
func (in *intake) recordVersion(document documentKey, first arrival, parts []byte, counted bool) {
	if first.VersionID != "" && (first.Listed || first.Turn) {
		in.exec(`INSERT INTO versions (bank, document, id, parts) VALUES ($1, $2, $3, $4)
			ON CONFLICT (bank, document, id) DO UPDATE SET parts = $4 WHERE $5`,
			document.bank, document.hash(), digest(first.VersionID), parts, counted)
	}
}

// conflict finds an id that a version can't have: one with other content outside
// its document, or earlier in the version itself.
func (in *intake) conflict(version []arrival) (id string, found bool) {
	contents := make(map[string]string, len(version))
	for _, a := range version {
		known, taken := in.known[eventKey{a.Bank, a.ID}]
		if taken && known.document != a.DocumentID && !known.returns(a) && !slices.Equal(known.hash, digest(a.Content)) {
			return a.ID, true
		}
		if earlier, repeated := contents[a.ID]; repeated && earlier != a.Content {
			return a.ID, true
		}
		contents[a.ID] = a.Content
	}
	return "", false
}
