-- +goose Up

-- Restoring an older dump with --clean brings this migration due again, and leaves its tables.

-- What each running node last said of itself.
CREATE TABLE IF NOT EXISTS nodes (
    id          text        PRIMARY KEY,
    reported_at timestamptz NOT NULL, -- by the region's clock
    report      bytea       NOT NULL  -- onecab.v1.Node
);

-- The region's time is the database's plus this correction, which hides a step of
-- the database's clock and wears off from the time in since.
CREATE TABLE IF NOT EXISTS clock (
    correction interval    NOT NULL,
    since      timestamptz NOT NULL
);
INSERT INTO clock SELECT '0', now() WHERE NOT EXISTS (SELECT FROM clock);
