-- +goose Up

-- Whether a city's bookings are tests, from a time of booking on. It outlasts the
-- topology, so that a ride is settled with the provider that holds it.
CREATE TABLE IF NOT EXISTS city_kinds (
    city  text COLLATE "C" NOT NULL,
    since timestamptz      NOT NULL,
    test  boolean          NOT NULL,
    PRIMARY KEY (city, since)
);
