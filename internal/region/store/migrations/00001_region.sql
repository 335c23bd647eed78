-- +goose Up

-- One row for each booking that the region holds, its own or a copy. The truth
-- is in version and rivals; the other columns exist to be indexed.
CREATE TABLE bookings (
    digest      uuid             NOT NULL, -- the hash of rider and key
    created_at  timestamptz      NOT NULL,
    position    bigint           NOT NULL,
    due_at      timestamptz,
    pay_at      timestamptz,
    revision    integer          NOT NULL,
    state       smallint         NOT NULL, -- onecab.v1.BookingState
    active      boolean          NOT NULL,
    engaged     boolean          NOT NULL, -- the booking holds its driver
    admitted    boolean          NOT NULL,
    contested   boolean          NOT NULL,
    unsettled   boolean          NOT NULL,
    city        text COLLATE "C" NOT NULL,
    rider       text COLLATE "C" NOT NULL,
    driver      text COLLATE "C",
    waiting_for text COLLATE "C",          -- the vehicle type, while it needs an offer
    version     bytea            NOT NULL, -- onecab.peer.v1.Version
    rivals      bytea,                     -- onecab.peer.v1.Payload
    trail       bytea,                     -- onecab.peer.v1.Trail
    PRIMARY KEY (digest, city)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- NULLs never collide, so each of these two constrains the region's own bookings
-- and yet finds those of other regions as well.
CREATE UNIQUE INDEX one_active_booking_a_rider ON bookings (rider, nullif(admitted, false)) WHERE active;
CREATE UNIQUE INDEX one_cab_a_driver ON bookings (driver, nullif(admitted AND state BETWEEN 2 AND 4, false)) WHERE engaged;

-- No two predicates imply each other. Each query can therefore use only the index
-- meant for it, even under a plan that was made while the table was empty.
CREATE INDEX bookings_waiting   ON bookings (city, waiting_for, created_at, digest) WHERE waiting_for IS NOT NULL;
CREATE INDEX bookings_due       ON bookings (city, due_at)               WHERE due_at IS NOT NULL;
CREATE INDEX bookings_to_pay    ON bookings (city, (state = 1), pay_at)  WHERE pay_at IS NOT NULL;
CREATE INDEX bookings_unsettled ON bookings (city, created_at)           WHERE unsettled;
CREATE INDEX bookings_active    ON bookings (city, created_at, digest)   WHERE state <= 4;
CREATE INDEX bookings_in_review ON bookings (city, created_at, digest)   WHERE state = 5;
CREATE INDEX bookings_ended     ON bookings (city, created_at, digest)   WHERE state >= 6;
CREATE INDEX rider_history      ON bookings (rider, created_at, digest)  WHERE NOT active;
CREATE INDEX driver_history     ON bookings (driver, created_at, digest) WHERE NOT engaged AND driver IS NOT NULL;

-- The booking last taken from each driver.
CREATE TABLE releases (
    driver      text COLLATE "C" PRIMARY KEY,
    booking     text             NOT NULL,
    reason      smallint         NOT NULL, -- onecab.v1.ReleaseReason
    released_at timestamptz      NOT NULL
);

-- How far each region's log is applied here. The own row is the log head, whose
-- lock orders all writes.
CREATE TABLE cursors (
    region         text    PRIMARY KEY,
    own            boolean NOT NULL DEFAULT false,
    incarnation    integer NOT NULL DEFAULT 0,
    position       bigint  NOT NULL DEFAULT 0,
    tag            bigint  NOT NULL DEFAULT 0,
    -- These two matter in the own row alone.
    stamp          bigint  NOT NULL DEFAULT 0, -- new with every commit that changes anything
    fetching_until timestamptz,
    CONSTRAINT one_region_a_database EXCLUDE (own WITH =) WHERE (own)
);

-- The region's own log, and copies of its peers' so that it can pass them on.
CREATE TABLE log (
    region       text COLLATE "C" NOT NULL,
    incarnation  integer          NOT NULL,
    position     bigint           NOT NULL,
    tag          bigint           NOT NULL,
    previous_tag bigint           NOT NULL,
    written_at   timestamptz      NOT NULL, -- by the writer's clock
    stored_at    timestamptz      NOT NULL, -- by this region's
    payload      bytea            NOT NULL, -- onecab.peer.v1.Payload
    PRIMARY KEY (region, incarnation, position)
);
-- Compressing would cost processor time while the log head is locked.
ALTER TABLE log ALTER payload SET STORAGE EXTERNAL;
CREATE INDEX log_by_age ON log (stored_at);

CREATE TABLE tenures (
    city         text COLLATE "C" PRIMARY KEY,
    epoch        integer          NOT NULL,
    owner        text             NOT NULL,
    taken_from   text             NOT NULL,
    since        timestamptz      NOT NULL,
    frozen_until timestamptz
);

CREATE TABLE splits (
    city      text        NOT NULL,
    epoch     integer     NOT NULL,
    former    text        NOT NULL,
    taker     text        NOT NULL,
    began_at  timestamptz NOT NULL,
    healed_at timestamptz,
    PRIMARY KEY (city, epoch)
);

CREATE TABLE conflicts (
    id             text COLLATE "C" PRIMARY KEY,
    city           text             NOT NULL,
    decided_at     timestamptz      NOT NULL,
    needs_operator boolean          NOT NULL,
    conflict       bytea            NOT NULL -- onecab.v1.Conflict
);
CREATE INDEX conflicts_by_time ON conflicts (decided_at, id);
CREATE INDEX conflicts_open    ON conflicts (decided_at, id) WHERE needs_operator;

CREATE TABLE alarms (
    kind      text        NOT NULL,
    subject   text        NOT NULL,
    message   text        NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, subject)
);

CREATE TABLE link_cuts (
    peer    text        PRIMARY KEY,
    ends_at timestamptz NOT NULL,
    fault   smallint    NOT NULL DEFAULT 1, -- onecab.v1.LinkFault
    delay   interval    NOT NULL DEFAULT '0'
);

-- Which node does the region's background work.
CREATE TABLE lease (
    holder     text        NOT NULL,
    renewed_at timestamptz NOT NULL
);
INSERT INTO lease VALUES ('', now());
