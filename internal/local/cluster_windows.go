package local

import (
	"context"
	"errors"
)

func runPostgres(context.Context, string, PostgresConfig) (*Postgres, error) {
	return nil, errors.New("it needs Linux or macOS: use WSL, or a Postgres server of your own")
}
