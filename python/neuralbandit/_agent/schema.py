"""The journal's tables. docs/formats.md describes them for those who query it."""

APPLICATION_ID = 0x4E42414E  # "NBAN"
VERSION = 1

# A call writes one row to one table without an index, so its commit is usually a single page.
# Expiries therefore have no rows: each event says how far they had got, in `expired_through`.
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};

CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    expired_through INTEGER NOT NULL,
    id TEXT NOT NULL,
    arm NOT NULL,
    probability REAL NOT NULL,
    context TEXT NOT NULL,
    available TEXT,
    default_reward REAL NOT NULL,
    ticket BLOB NOT NULL,
    random_state INTEGER NOT NULL
);
CREATE TABLE rewards (
    number INTEGER NOT NULL,
    time REAL NOT NULL,
    expired_through INTEGER NOT NULL,
    decision INTEGER PRIMARY KEY,
    reward REAL NOT NULL
);
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    expired_through INTEGER NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE TABLE arms (name NOT NULL, added INTEGER NOT NULL, removed INTEGER);
CREATE UNIQUE INDEX arms_in_service ON arms (name) WHERE removed IS NULL;
CREATE TABLE dropped (decision INTEGER PRIMARY KEY);
CREATE TABLE checkpoint (
    number INTEGER NOT NULL,
    time REAL NOT NULL,
    expired_through INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE TABLE checkpoint_policy (part INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

CREATE VIEW outcomes AS
WITH
    at_least (number) AS (
        SELECT max(
            (SELECT expired_through FROM checkpoint),
            coalesce((SELECT expired_through FROM decisions ORDER BY number DESC LIMIT 1), 0),
            coalesce((SELECT expired_through FROM events ORDER BY number DESC LIMIT 1), 0)
        )
    ),
    expired (number) AS (
        SELECT max(a.number, coalesce(
            (SELECT max(expired_through) FROM rewards WHERE decision > a.number), 0
        )) FROM at_least a
    )
SELECT
    d.number, d.id, d.time, d.arm, d.probability, d.context, d.available,
    CASE
        WHEN r.reward IS NOT NULL THEN 'rewarded'
        WHEN d.number <= (SELECT number FROM expired) THEN 'expired'
        ELSE 'pending'
    END AS status,
    CASE
        WHEN r.reward IS NOT NULL THEN r.reward
        WHEN d.number <= (SELECT number FROM expired) THEN d.default_reward
    END AS reward,
    r.time AS reward_time,
    d.number IN dropped AS dropped
FROM decisions d LEFT JOIN rewards r ON r.decision = d.number;
COMMIT;
"""
