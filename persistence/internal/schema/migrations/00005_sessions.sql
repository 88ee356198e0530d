-- +goose Up

-- Who is signed in to the dashboard. Signing out deletes the row, so it holds on every worker.
CREATE TABLE sessions (
    id         bytea PRIMARY KEY, -- a digest of the cookie, which can't be made from it
    key_id     text NOT NULL,     -- the key that signed in; empty for the fleet's token
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_expiry ON sessions (expires_at);
