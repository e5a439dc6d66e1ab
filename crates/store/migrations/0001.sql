-- The store's model.
--
-- An agent (or a run) is a row of `agents` and a journal of `entries`. The journal is the truth about
-- its conversation; `standing`, `steps` and the ledger repeat what the journal amounts to, in the
-- same transaction, so that looking folds nothing.
--
-- One driver at a time: handing an agent to a worker raises `epoch`, and each write of a driver
-- checks it. Others never touch a driven agent's journal. They set `halt`, or leave `mail`.
--
-- Times are microseconds since 1970, money is billionths of a dollar, and NULL usage is unreported.
-- Lock order, for databases with row locks: a session, then agents from the root down, then the rest.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- By content, so that a thousand siblings share one.
CREATE TABLE contracts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE agents (
    id            TEXT PRIMARY KEY,
    kind          TEXT NOT NULL,
    project       TEXT NOT NULL,
    session       TEXT NOT NULL,   -- '' for the user
    parent        TEXT,
    root          TEXT NOT NULL,
    depth         BIGINT NOT NULL,
    origin        TEXT,            -- the parent's call that made it
    spawn_key     TEXT,
    key_terms     TEXT,            -- a digest of each term given with the key
    owner         TEXT,
    name          TEXT,
    title         TEXT NOT NULL,
    role          TEXT NOT NULL,
    model         TEXT NOT NULL,
    contract      TEXT NOT NULL,
    forked_from   TEXT,
    fork_position BIGINT NOT NULL, -- entries below this position are read from `forked_from`
    stands_for    TEXT,            -- the agent of an ancestor session whose place this fork takes
    created_at    BIGINT NOT NULL,
    updated_at    BIGINT NOT NULL,
    status        TEXT NOT NULL,
    reason        TEXT,
    awaits        TEXT,            -- the children that it waits for, without a timeout
    worker        TEXT,            -- NULL at rest
    epoch         BIGINT NOT NULL,
    crashes       BIGINT NOT NULL, -- of its worker, since its last whole step
    halt          TEXT,            -- the outcome that is demanded of it
    halted_by     TEXT,            -- the agent of which that was demanded: itself or an ancestor
    length        BIGINT NOT NULL, -- the next position in its journal
    steps         BIGINT NOT NULL,
    tool_calls    BIGINT NOT NULL,
    assignments   BIGINT NOT NULL,
    messages      BIGINT NOT NULL, -- mail delivered to it
    standing      TEXT NOT NULL,
    remains       TEXT NOT NULL
);
CREATE INDEX agents_by_age ON agents (created_at);
CREATE INDEX roots_by_project ON agents (project, created_at) WHERE parent IS NULL;
CREATE INDEX agents_by_session ON agents (project, session) WHERE session <> '';
CREATE UNIQUE INDEX agents_by_origin ON agents (parent, origin) WHERE parent IS NOT NULL;
CREATE UNIQUE INDEX agents_by_key ON agents (project, session, spawn_key) WHERE spawn_key IS NOT NULL;
CREATE UNIQUE INDEX stand_ins ON agents (project, session, stands_for) WHERE stands_for IS NOT NULL;
CREATE INDEX agents_by_owner ON agents (owner) WHERE owner IS NOT NULL;
CREATE INDEX forks ON agents (forked_from) WHERE forked_from IS NOT NULL;
CREATE INDEX agents_by_worker ON agents (worker) WHERE worker IS NOT NULL;
CREATE INDEX driven_agents ON agents (root, reason) WHERE worker IS NOT NULL AND kind = 'agent';
CREATE INDEX agents_by_name ON agents (parent, lower(name)) WHERE name IS NOT NULL;
-- Only those at rest, so that a step does not write to it.
CREATE INDEX agents_by_rest ON agents (updated_at) WHERE worker IS NULL;

-- A host's own child. It has a row in `agents` too, which repeats its status and never has a worker.
CREATE TABLE contexts (
    agent    TEXT PRIMARY KEY,
    terms    TEXT NOT NULL,
    status   TEXT NOT NULL,
    host_key TEXT,          -- NULL until it is bound
    child    TEXT,          -- the host's conversation that a hook admitted
    note     TEXT,
    stopped  BIGINT NOT NULL -- that conversation has ended its turn, and has not worked since
);

CREATE TABLE tags (tag TEXT NOT NULL, agent TEXT NOT NULL, PRIMARY KEY (tag, agent));

CREATE TABLE entries (
    agent    TEXT NOT NULL,
    position BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (agent, position)
);

-- Each figure but `held` and `limits` is a sum over the agent's subtree.
CREATE TABLE accounts (
    agent           TEXT PRIMARY KEY,
    parent          TEXT,
    limits          TEXT NOT NULL,   -- as given; the defaults fill in a root's
    held            TEXT,            -- its own request in flight
    descendants     BIGINT NOT NULL DEFAULT 0,
    elapsed         BIGINT NOT NULL DEFAULT 0,
    in_flight       BIGINT NOT NULL DEFAULT 0,
    reserved_tokens BIGINT NOT NULL DEFAULT 0,
    reserved_cost   BIGINT NOT NULL DEFAULT 0,
    requests        BIGINT NOT NULL DEFAULT 0,
    unreported      BIGINT NOT NULL DEFAULT 0, -- requests whose usage is our guess
    estimated       BIGINT NOT NULL DEFAULT 0,
    input           BIGINT,
    cached          BIGINT,
    cache_write     BIGINT,
    output          BIGINT,
    cost            BIGINT
);

-- An agent's own spend. It outlives the agent.
CREATE TABLE charges (
    agent       TEXT NOT NULL,
    assignment  BIGINT NOT NULL,
    day         BIGINT NOT NULL, -- days since 1970, UTC
    requests    BIGINT NOT NULL DEFAULT 0,
    unreported  BIGINT NOT NULL DEFAULT 0,
    estimated   BIGINT NOT NULL DEFAULT 0,
    input       BIGINT,
    cached      BIGINT,
    cache_write BIGINT,
    output      BIGINT,
    cost        BIGINT,
    PRIMARY KEY (agent, assignment, day)
);

-- A worker of a pool takes detached work from callers with the same keys, PATH and version.
CREATE TABLE workers (pool TEXT PRIMARY KEY, id TEXT NOT NULL);

-- A letter is deleted by the transaction that puts it into its recipient's journal.
CREATE TABLE mail (
    recipient TEXT NOT NULL,
    position  BIGINT NOT NULL, -- the bytes in the mailbox, up to and with this letter
    letter    TEXT NOT NULL,
    PRIMARY KEY (recipient, position)
);

CREATE TABLE inbox (
    id         TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    root       TEXT NOT NULL,
    origin     TEXT NOT NULL,   -- the call that asks, so that a replay finds its item
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,   -- what an approval for the whole tree covers
    addressee  TEXT,            -- the parent; NULL for a person
    text       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    answer     TEXT,
    UNIQUE (agent, origin)
);
CREATE INDEX open_items ON inbox (root) WHERE answer IS NULL;
CREATE TABLE grants (root TEXT NOT NULL, subject TEXT NOT NULL, PRIMARY KEY (root, subject));

CREATE TABLE sessions (
    project    TEXT NOT NULL,
    name       TEXT NOT NULL,
    parent     TEXT,
    created_at BIGINT NOT NULL,
    deleting   BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);
-- How long each journal of its parent session was when a session branched off.
CREATE TABLE branch_points (
    project  TEXT NOT NULL,
    session  TEXT NOT NULL,
    agent    TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (project, session, agent)
);

-- The chair is the present seat with the lowest `joined`.
CREATE TABLE seats (
    project TEXT NOT NULL,
    council TEXT NOT NULL,
    seat    TEXT NOT NULL,
    agent   TEXT,
    joined  BIGINT,          -- NULL once it has left
    heard   BIGINT NOT NULL, -- the last note that was mailed to its agent
    PRIMARY KEY (project, council, seat)
);
CREATE INDEX seats_by_agent ON seats (agent) WHERE agent IS NOT NULL;
CREATE TABLE notes (
    project TEXT NOT NULL,
    council TEXT NOT NULL,
    number  BIGINT NOT NULL,
    seat    TEXT NOT NULL,
    text    TEXT NOT NULL,
    at      BIGINT NOT NULL,
    PRIMARY KEY (project, council, number)
);

-- The files that unfinished agents have changed, so that two writers of one file are told.
CREATE TABLE touches (agent TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (agent, path));
CREATE INDEX touches_by_path ON touches (path);
