package archive

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Export writes a bank to w, or all the banks of a tenant if that is named instead.
func Export(ctx context.Context, pool *pgxpool.Pool, bank, tenant string, w io.Writer) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	e := exporter{encoder: json.NewEncoder(buffer)}
	e.encoder.SetEscapeHTML(false)
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		e.tx = tx
		first := header{tagged: tagged{headerType}, Version: formatVersion, Tenant: tenant}
		if err := tx.QueryRow(ctx, `SELECT coalesce(embed_model, ''), set_config('TimeZone', 'UTC', true), set_config('jit', 'off', true),
			set_config('plan_cache_mode', 'force_custom_plan', true) FROM installation`).Scan(&first.EmbeddingModel, nil, nil, nil); err != nil {
			return err
		}
		if err := e.write(first); err != nil {
			return err
		}
		if tenant != "" {
			return e.tenant(ctx, tenant)
		}
		return e.bank(ctx, bank)
	})
	if err == nil {
		err = e.write(trailer{tagged{trailerType}, e.lines})
	}
	if err != nil {
		return err
	}
	return buffer.Flush()
}

type exporter struct {
	tx      pgx.Tx
	encoder *json.Encoder
	lines   int
}

func (e *exporter) write(line any) error {
	e.lines++
	return e.encoder.Encode(line)
}

func (e *exporter) tenant(ctx context.Context, tenant string) error {
	own := bankSettings
	own.export = selectSettings + `'tenant'`
	if err := e.section(ctx, own, tenant); err != nil {
		return err
	}
	// A bank's row outlives forgetting, so one with nothing in it is passed over.
	const next = `SELECT least(
		(SELECT min(owner) FROM settings WHERE level = 'bank' AND owner > $1 AND of_tenant(owner, $2)),
		(SELECT bank FROM banks b WHERE bank > $1 AND of_tenant(bank, $2) AND (pending + ingested + rejected > 0
			OR EXISTS (SELECT FROM mental_models WHERE bank = b.bank) OR EXISTS (SELECT FROM deletions WHERE bank = b.bank)) ORDER BY bank LIMIT 1))`
	for bank := new(string); ; {
		if err := e.tx.QueryRow(ctx, next, *bank, tenant).Scan(&bank); err != nil || bank == nil {
			return err
		}
		if err := e.bank(ctx, *bank); err != nil {
			return err
		}
	}
}

func (e *exporter) bank(ctx context.Context, bank string) error {
	for _, s := range sections {
		if err := e.section(ctx, s, bank); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) section(ctx context.Context, s section, bank string) error {
	var row []byte
	rows, _ := e.tx.Query(ctx, `SELECT to_json(item) FROM (`+s.export+`) item`, bank) // ForEachRow reports the error
	_, err := pgx.ForEachRow(rows, []any{&row}, func() error {
		r := s.newRecord()
		if err := json.Unmarshal(row, r); err != nil {
			return err
		}
		r.setType(s.name)
		r.tidy(bank)
		return e.write(r)
	})
	if err != nil {
		return fmt.Errorf("export a record of type %s: %w", s.name, err)
	}
	return nil
}
