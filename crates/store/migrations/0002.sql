-- What machines that share a store need.

-- An agent that a fleet is to drive. The row is its wake-up: it commits with its cause, and is relayed to
-- Temporal again and again, since Temporal may not have got it, or may have lost it.
CREATE TABLE placements (
    agent     TEXT PRIMARY KEY,
    root      TEXT NOT NULL,
    queue     TEXT NOT NULL,
    ticket    BIGINT NOT NULL, -- the agent's epoch when it was placed
    attempt   BIGINT NOT NULL, -- Temporal's count, for the claim that holds; 0 before the first
    placed_at BIGINT NOT NULL,
    relay_at  BIGINT           -- NULL while its tree is at its limit on concurrency
);
CREATE INDEX held_back ON placements (root, placed_at) WHERE relay_at IS NULL;
CREATE INDEX let_through ON placements (root) WHERE relay_at IS NOT NULL;
CREATE INDEX to_relay ON placements (relay_at) WHERE relay_at IS NOT NULL;

-- Who last took each `--lock`. It holds it for as long as it is being driven.
CREATE TABLE locks (name TEXT PRIMARY KEY, agent TEXT NOT NULL);

-- Up to when `elapsed` counts, so that time in which several machines work for one tree counts once.
ALTER TABLE accounts ADD COLUMN booked_at BIGINT NOT NULL DEFAULT 0;
