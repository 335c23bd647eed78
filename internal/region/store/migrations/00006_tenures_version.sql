-- +goose Up

-- The region's writes queue behind this migration's lock, so it must not wait for long.
SET LOCAL lock_timeout = '100ms';

-- In the log head, a value that is new whenever a tenure or a split changes, so that a
-- commit need not read them all. Triggers set it, and so no writer can forget to. It is
-- random because a counter would repeat itself after a restore.
ALTER TABLE cursors ADD COLUMN tenures_version uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';
UPDATE cursors SET tenures_version = gen_random_uuid() WHERE own;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION renew_tenures_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE cursors SET tenures_version = gen_random_uuid() WHERE own;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER renew_version BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON tenures EXECUTE FUNCTION renew_tenures_version();
CREATE TRIGGER renew_version BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON splits  EXECUTE FUNCTION renew_tenures_version();
