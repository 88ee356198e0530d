package persistence

import "context"

// OweVectors is the former name of [Writer.EmbedMissing].
//
// Deprecated: Use [Writer.EmbedMissing].
func (w *Writer) OweVectors(ctx context.Context) ([]Request, error) { return w.EmbedMissing(ctx) }
