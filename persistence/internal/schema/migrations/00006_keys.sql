-- +goose Up

-- A key opens one tenant's banks, or one bank. Revoking it deletes its row.
CREATE TABLE keys (
    id         text COLLATE "C" PRIMARY KEY,
    digest     bytea NOT NULL, -- SHA-256 of the key, which is random and can't be guessed from it
    tenant     text COLLATE "C" NOT NULL,
    bank       text COLLATE "C" NOT NULL,
    access     text NOT NULL CHECK (access IN ('read', 'write', 'admin')),
    name       text NOT NULL,
    created_by text NOT NULL, -- the key that made it; empty for the fleet's token
    created_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((tenant = '') <> (bank = ''))
);
CREATE INDEX keys_tenant ON keys (tenant);
CREATE INDEX keys_bank ON keys (bank);

-- A tenant is a part of its banks' names, and needs no row to exist.
CREATE TABLE tenants (
    tenant    text COLLATE "C" PRIMARY KEY,
    -- It has been given a key or a setting, so the dot in its banks' names is no accident.
    enrolled  boolean NOT NULL DEFAULT false,
    -- As in cutoffs, but for all its banks, even those that have no row yet.
    forgotten bigint NOT NULL DEFAULT 0
);

-- Whether a bank belongs to a tenant. Postgres inlines this, and so reads a range of an
-- index on the bank. The slash is the character after the dot.
CREATE FUNCTION of_tenant(bank text, tenant text) RETURNS boolean LANGUAGE sql IMMUTABLE
    AS $$ SELECT bank >= (tenant || '.') COLLATE "C" AND bank < (tenant || '/') COLLATE "C" $$;

-- A bank's tenant, or '' if it has none.
CREATE FUNCTION tenant_of(bank text) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT left(bank, greatest(strpos(bank, '.') - 1, 0)) $$;
