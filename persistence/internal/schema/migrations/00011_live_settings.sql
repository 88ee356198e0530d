-- +goose Up

-- What each tenant has spent, so that admitting a call need not add up all its banks.
CREATE TABLE tenant_usage (
    tenant text COLLATE "C" NOT NULL,
    day    date NOT NULL,
    tokens bigint NOT NULL,
    stripe smallint NOT NULL DEFAULT 0, -- a tenant has several rows, as the fleet has in fleet_usage
    PRIMARY KEY (tenant, day, stripe)
) WITH (fillfactor = 50);

CALL lock_tables('operations, mental_models, fleet');

-- The fleet's row holds what workers' environments have set. These are null until one does.
ALTER TABLE fleet ADD COLUMN keep_rejected interval, ADD COLUMN keep_outcomes interval, ADD COLUMN keep_ledger interval;

-- It follows the setting mental_models, and goes when that no longer has it.
ALTER TABLE mental_models ADD COLUMN from_template boolean NOT NULL DEFAULT false;

-- By this, workers step from one tenant with pending work to the next.
CREATE INDEX operations_tenant ON operations (tenant_of(bank)) WHERE batch_until IS NULL;
