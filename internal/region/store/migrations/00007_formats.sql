-- +goose Up

-- The format that each peer last reported, for when it cannot be asked.
CREATE TABLE IF NOT EXISTS peer_formats (
    region text    PRIMARY KEY,
    format integer NOT NULL
);

-- When a node of 0da7907 was last seen here. Such a node writes no report, but it tries
-- for the lease twice a second, and the trigger knows the text of its statement.
CREATE TABLE IF NOT EXISTS unreported_node (seen_at timestamptz);
DELETE FROM unreported_node;
INSERT INTO unreported_node SELECT max(renewed_at) FROM lease WHERE holder <> '';

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION note_unreported_node() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE unreported_node SET seen_at = now();
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER note_unreported_node AFTER UPDATE ON lease FOR EACH STATEMENT
    WHEN (strpos(current_query(), 'OR renewed_at < now() - $2::interval') > 0)
    EXECUTE FUNCTION note_unreported_node();
