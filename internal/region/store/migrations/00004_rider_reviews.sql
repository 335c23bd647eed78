-- +goose NO TRANSACTION
-- +goose Up

-- Built concurrently, so that writes go on. A build that broke off leaves an
-- invalid index behind.
DROP INDEX CONCURRENTLY IF EXISTS rider_in_review;
-- The "+ 0" keeps this predicate and that of bookings_in_review from implying each other.
CREATE INDEX CONCURRENTLY rider_in_review ON bookings (rider, created_at, digest) WHERE state + 0 = 5;
