-- +goose Up

-- The bookings that a former owner wrote in a split, and that came here in no log
-- record. A receipt counts them beside those that it finds in the logs.
CREATE TABLE IF NOT EXISTS unlogged_writes (
    city   text COLLATE "C" NOT NULL,
    epoch  integer          NOT NULL, -- the split's
    digest uuid             NOT NULL,
    PRIMARY KEY (city, epoch, digest)
);
