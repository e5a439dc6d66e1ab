PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA user_version = 2;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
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
CREATE INDEX agents_by_rest ON agents (updated_at) WHERE worker IS NULL;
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
, booked_at BIGINT NOT NULL DEFAULT 0);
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
CREATE TABLE workers (pool TEXT PRIMARY KEY, id TEXT NOT NULL);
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
CREATE TABLE branch_points (
    project  TEXT NOT NULL,
    session  TEXT NOT NULL,
    agent    TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (project, session, agent)
);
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
CREATE TABLE touches (agent TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (agent, path));
CREATE INDEX touches_by_path ON touches (path);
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
CREATE TABLE locks (name TEXT PRIMARY KEY, agent TEXT NOT NULL);
INSERT INTO settings VALUES ('salt', '9pm0sbme40xy2p7vx8wpyde5v1bdx02t');
INSERT INTO contracts VALUES ('220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('1497c532cfab5e384d78eb4c0d94e04fc2694e51cbe082df4d07cb6a43bde72f', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"peers","description":"List my siblings","parameters":{"type":"object","properties":{}}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('c07fdc149d2d87393c70b6671252b29306d353d6c1a8752e763b32a8d6e7f4aa', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"ask","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO agents VALUES ('24g3bgcw', 'agent', '$SCRATCH/project', '', NULL, '24g3bgcw', 0, NULL, NULL, NULL, NULL, NULL, 'completed', 'general', 'scripted/model', '220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', NULL, 0, NULL, 1799086369144136, 1799086369167831, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('ahtsrtm4', 'agent', '$SCRATCH/project', '', NULL, 'ahtsrtm4', 0, NULL, NULL, NULL, NULL, NULL, 'forked', 'general', 'scripted/model', '220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', '24g3bgcw', 3, NULL, 1799086369216765, 1799086369232939, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 8, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('090mc0np', 'agent', '$SCRATCH/project', '', NULL, '090mc0np', 0, NULL, NULL, NULL, NULL, NULL, 'failed', 'general', 'scripted/model', '220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', NULL, 0, NULL, 1799086369274732, 1799086369298728, 'failed', 'provider', NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":"HTTP 400: No.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('dwf7chs5', 'agent', '$SCRATCH/project', '', NULL, 'dwf7chs5', 0, NULL, NULL, NULL, NULL, NULL, 'paused', 'general', 'scripted/model', '220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', NULL, 0, NULL, 1799086369339462, 1799086369424436, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', 'dwf7chs5', 7, 1, 1, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"[Partial. The last tool result was:]\n1\t# Project\n","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('yx2srqt6', 'run', '$SCRATCH/project', '', NULL, 'yx2srqt6', 0, NULL, NULL, NULL, NULL, NULL, 'run', 'workflow', 'scripted/model', '220b0a0d4541981c706ed075a44f2e2474ebb1f98cd29d200274d77fa5812b7f', NULL, 0, NULL, 1799086369505603, 1799086369585029, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', 'yx2srqt6', 7, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"The script has not returned. These calls have finished:\n\nfirst call (0bhec3rc): Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('0bhec3rc', 'agent', '$SCRATCH/project', '', 'yx2srqt6', 'yx2srqt6', 1, '635344f60b80507dab0e-1-1', NULL, NULL, NULL, NULL, 'first call', 'general', 'scripted/model', '1497c532cfab5e384d78eb4c0d94e04fc2694e51cbe082df4d07cb6a43bde72f', NULL, 0, NULL, 1799086369533613, 1799086369553094, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('whjfpyzf', 'agent', '$SCRATCH/project', '', 'yx2srqt6', 'yx2srqt6', 1, '106341cf5b1f3ef13e46-1-1', NULL, NULL, NULL, NULL, 'second call', 'general', 'scripted/model', '1497c532cfab5e384d78eb4c0d94e04fc2694e51cbe082df4d07cb6a43bde72f', NULL, 0, NULL, 1799086369562599, 1799086369577939, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', 'yx2srqt6', 4, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('ts9wgchr', 'agent', '$SCRATCH/project', '', NULL, 'ts9wgchr', 0, NULL, NULL, NULL, NULL, NULL, 'asking', 'general', 'scripted/model', 'c07fdc149d2d87393c70b6671252b29306d353d6c1a8752e763b32a8d6e7f4aa', NULL, 0, NULL, 1799086369613649, 1799086369676722, 'waiting', 'question', NULL, 'qc4n8yfq', 1, 0, NULL, NULL, 3, 1, 1, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('b0rg369c', 'agent', '$SCRATCH/project', '', NULL, 'b0rg369c', 0, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'general', 'scripted/model', 'c07fdc149d2d87393c70b6671252b29306d353d6c1a8752e763b32a8d6e7f4aa', NULL, 0, NULL, 1799086369708678, 1799086369752783, 'cancelled', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('xk8yechj', 'agent', '$SCRATCH/project', '', NULL, 'xk8yechj', 0, NULL, NULL, NULL, NULL, NULL, 'running', 'general', 'scripted/model', 'c07fdc149d2d87393c70b6671252b29306d353d6c1a8752e763b32a8d6e7f4aa', NULL, 0, NULL, 1799086369784639, 1799086369788608, 'running', NULL, NULL, 'qc4n8yfq', 1, 0, NULL, NULL, 2, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('vqtjhj62', 'agent', '$SCRATCH/project', '', NULL, 'vqtjhj62', 0, NULL, NULL, NULL, NULL, NULL, 'queued', 'general', 'scripted/model', 'c07fdc149d2d87393c70b6671252b29306d353d6c1a8752e763b32a8d6e7f4aa', NULL, 0, NULL, 1799086369823464, 1799086369827148, 'queued', NULL, NULL, 'qc4n8yfq', 1, 0, NULL, NULL, 1, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO entries VALUES ('24g3bgcw', 0, 1799086369143616, '{"assigned":{"prompt":"completed","limits":{}}}');
INSERT INTO entries VALUES ('24g3bgcw', 1, 1799086369157078, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('24g3bgcw', 2, 1799086369166319, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":817,"cached":0,"cache_write":0,"output":2,"cost":2481000}}}');
INSERT INTO entries VALUES ('24g3bgcw', 3, 1799086369167831, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('ahtsrtm4', 3, 1799086369216459, '{"forked":{"from":"24g3bgcw","keeps_prefix":true}}');
INSERT INTO entries VALUES ('ahtsrtm4', 4, 1799086369216459, '{"assigned":{"preamble":"<terms>\nYou are a fork of the conversation above. Do only the assignment below.\nYou are read-only: nothing that you write is kept.\n</terms>","prompt":"forked","limits":{}}}');
INSERT INTO entries VALUES ('ahtsrtm4', 5, 1799086369222697, '{"requested":{"purpose":"step","reserved":{"input":1025,"output":16000,"cost":243843750,"estimated":true}}}');
INSERT INTO entries VALUES ('ahtsrtm4', 6, 1799086369230868, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":856,"cached":0,"cache_write":0,"output":2,"cost":2598000}}}');
INSERT INTO entries VALUES ('ahtsrtm4', 7, 1799086369232939, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('090mc0np', 0, 1799086369274508, '{"assigned":{"prompt":"failed","limits":{}}}');
INSERT INTO entries VALUES ('090mc0np', 1, 1799086369287503, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('090mc0np', 2, 1799086369295361, '{"request_failed":{"failure":{"class":"fatal","message":"HTTP 400: No."},"usage":null}}');
INSERT INTO entries VALUES ('090mc0np', 3, 1799086369298728, '{"stopped":{"status":"failed","reason":"provider","error":"HTTP 400: No."}}');
INSERT INTO entries VALUES ('dwf7chs5', 0, 1799086369339231, '{"assigned":{"prompt":"paused","limits":{}}}');
INSERT INTO entries VALUES ('dwf7chs5', 1, 1799086369351397, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('dwf7chs5', 2, 1799086369359878, '{"replied":{"reply":{"calls":[{"id":"call_1","name":"read","arguments":"{\"path\":\"README.md\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":6,"cost":2538000}}}');
INSERT INTO entries VALUES ('dwf7chs5', 3, 1799086369411460, '{"call_finished":{"call":0,"result":{"text":"1\t# Project\n"}}}');
INSERT INTO entries VALUES ('dwf7chs5', 4, 1799086369411460, '{"requested":{"purpose":"step","reserved":{"input":923,"output":16000,"cost":243461250,"estimated":true}}}');
INSERT INTO entries VALUES ('dwf7chs5', 5, 1799086369418301, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('dwf7chs5', 6, 1799086369424436, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('yx2srqt6', 0, 1799086369505406, '{"program":{"file":"../run.js","path":"$SCRATCH/project/../run.js","source":"export const meta = { name: ''run'', description: ''Two calls'' }\nreturn [await agent(''first call''), await agent(''second call'')]","args":null,"role":null,"allow_failures":false}}');
INSERT INTO entries VALUES ('yx2srqt6', 1, 1799086369505406, '{"assigned":{"prompt":"run","limits":{"max_agents":1000}}}');
INSERT INTO entries VALUES ('yx2srqt6', 2, 1799086369529103, '{"script":{"began":{"retry":false,"spare_lost_commands":true,"budget":null,"phases":[]}}}');
INSERT INTO entries VALUES ('yx2srqt6', 3, 1799086369529103, '{"script":{"called":{"call":["635344f60b80507dab0e-1",1],"kind":"agent","label":"first call"}}}');
INSERT INTO entries VALUES ('0bhec3rc', 0, 1799086369532860, '{"assigned":{"prompt":"first call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('0bhec3rc', 1, 1799086369538916, '{"requested":{"purpose":"step","reserved":{"input":4546,"output":16000,"cost":257047500,"estimated":true}}}');
INSERT INTO entries VALUES ('0bhec3rc', 2, 1799086369549033, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}');
INSERT INTO entries VALUES ('0bhec3rc', 3, 1799086369553094, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('yx2srqt6', 4, 1799086369560041, '{"script":{"ended":{"call":["635344f60b80507dab0e-1",1],"result":{"reported":"4712fdfe9575bc035f9c"},"agent":"0bhec3rc","usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}}');
INSERT INTO entries VALUES ('yx2srqt6', 5, 1799086369560041, '{"script":{"called":{"call":["106341cf5b1f3ef13e46-1",1],"kind":"agent","label":"second call"}}}');
INSERT INTO entries VALUES ('whjfpyzf', 0, 1799086369562458, '{"assigned":{"prompt":"second call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('whjfpyzf', 1, 1799086369568418, '{"requested":{"purpose":"step","reserved":{"input":4547,"output":16000,"cost":257051250,"estimated":true}}}');
INSERT INTO entries VALUES ('whjfpyzf', 2, 1799086369572546, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('whjfpyzf', 3, 1799086369577939, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('yx2srqt6', 6, 1799086369585029, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('ts9wgchr', 0, 1799086369613343, '{"assigned":{"prompt":"asking","limits":{}}}');
INSERT INTO entries VALUES ('ts9wgchr', 1, 1799086369649432, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('ts9wgchr', 2, 1799086369668640, '{"replied":{"reply":{"calls":[{"id":"call_2","name":"ask","arguments":"{\"question\":\"Which colour?\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":8,"cost":2568000}}}');
INSERT INTO entries VALUES ('b0rg369c', 0, 1799086369708525, '{"assigned":{"prompt":"cancelled","limits":{}}}');
INSERT INTO entries VALUES ('b0rg369c', 1, 1799086369715690, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('b0rg369c', 2, 1799086369749324, '{"request_lost":{"usage":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('b0rg369c', 3, 1799086369752783, '{"stopped":{"status":"cancelled","reason":null,"error":null}}');
INSERT INTO entries VALUES ('xk8yechj', 0, 1799086369784493, '{"assigned":{"prompt":"running","limits":{}}}');
INSERT INTO entries VALUES ('xk8yechj', 1, 1799086369788608, '{"requested":{"purpose":"step","reserved":{"input":4444,"output":16000,"cost":256665000,"estimated":true}}}');
INSERT INTO entries VALUES ('vqtjhj62', 0, 1799086369823281, '{"assigned":{"prompt":"queued","limits":{}}}');
INSERT INTO accounts VALUES ('24g3bgcw', NULL, '{}', NULL, 0, 10663, 0, 0, 0, 1, 0, 0, 817, 0, 0, 2, 2481000, 1799086369167831);
INSERT INTO accounts VALUES ('ahtsrtm4', NULL, '{}', NULL, 0, 10232, 0, 0, 0, 1, 0, 0, 856, 0, 0, 2, 2598000, 1799086369232939);
INSERT INTO accounts VALUES ('090mc0np', NULL, '{}', NULL, 0, 11185, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 1799086369298728);
INSERT INTO accounts VALUES ('dwf7chs5', NULL, '{}', NULL, 0, 69262, 0, 0, 0, 1, 0, 0, 816, 0, 0, 6, 2538000, 1799086369424436);
INSERT INTO accounts VALUES ('yx2srqt6', NULL, '{"max_agents":1000}', NULL, 2, 25690, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000, 1799086369577939);
INSERT INTO accounts VALUES ('0bhec3rc', 'yx2srqt6', '{"max_steps":200}', NULL, 0, 14071, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000, 1799086369553094);
INSERT INTO accounts VALUES ('whjfpyzf', 'yx2srqt6', '{"max_steps":200}', NULL, 0, 11611, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 1799086369577939);
INSERT INTO accounts VALUES ('ts9wgchr', NULL, '{}', NULL, 0, 27431, 0, 0, 0, 1, 0, 0, 816, 0, 0, 8, 2568000, 1799086369676722);
INSERT INTO accounts VALUES ('b0rg369c', NULL, '{}', NULL, 0, 37037, 0, 0, 0, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500, 1799086369752783);
INSERT INTO accounts VALUES ('xk8yechj', NULL, '{}', '{"input":4444,"output":16000,"cost":256665000,"estimated":true}', 0, 0, 1, 20444, 256665000, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 0);
INSERT INTO accounts VALUES ('vqtjhj62', NULL, '{}', NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, 0);
INSERT INTO charges VALUES ('24g3bgcw', 1, 20822, 1, 0, 0, 817, 0, 0, 2, 2481000);
INSERT INTO charges VALUES ('ahtsrtm4', 1, 20822, 1, 0, 0, 856, 0, 0, 2, 2598000);
INSERT INTO charges VALUES ('dwf7chs5', 1, 20822, 1, 0, 0, 816, 0, 0, 6, 2538000);
INSERT INTO charges VALUES ('0bhec3rc', 1, 20822, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO charges VALUES ('ts9wgchr', 1, 20822, 1, 0, 0, 816, 0, 0, 8, 2568000);
INSERT INTO charges VALUES ('b0rg369c', 1, 20822, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500);
INSERT INTO workers VALUES ('b868784676a4a675444656eb6db2da5880a68c1c522950d078a820c0148e4b75', 'qc4n8yfq');
INSERT INTO mail VALUES ('dwf7chs5', 8, '{"by":"user","text":"a letter"}');
INSERT INTO inbox VALUES ('hq9d3j8p', 'ts9wgchr', 'ts9wgchr', 'call_2 of step 1', 'question', '', NULL, 'Which colour?', 1799086369672882, NULL);
COMMIT;
