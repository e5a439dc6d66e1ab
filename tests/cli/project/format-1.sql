PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA user_version = 1;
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
    note     TEXT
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
);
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
INSERT INTO settings VALUES ('salt', '789cm17b5qvbemj4yxc0bpj1hca99jbe');
INSERT INTO contracts VALUES ('3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('20aafddcedcf0c4dc1fd0724892f679ad45c3fa60281f8d386d55f48e1e7df2a', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"peers","description":"List my siblings","parameters":{"type":"object","properties":{}}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('ea84b1bf6401ccdeb7ae0e51323013f7351625109f27ddfe9e1d93100e8c80b8', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"ask","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO agents VALUES ('8hgkj5tr', 'agent', '$SCRATCH/project', '', NULL, '8hgkj5tr', 0, NULL, NULL, NULL, NULL, NULL, 'completed', 'general', 'scripted/model', '3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', NULL, 0, NULL, 1799076169597050, 1799076169624732, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('c7bkqxsq', 'agent', '$SCRATCH/project', '', NULL, 'c7bkqxsq', 0, NULL, NULL, NULL, NULL, NULL, 'forked', 'general', 'scripted/model', '3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', '8hgkj5tr', 3, NULL, 1799076169668747, 1799076169700774, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 8, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('7vy8843h', 'agent', '$SCRATCH/project', '', NULL, '7vy8843h', 0, NULL, NULL, NULL, NULL, NULL, 'failed', 'general', 'scripted/model', '3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', NULL, 0, NULL, 1799076169737884, 1799076169774958, 'failed', 'provider', NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":"HTTP 400: No.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('1qf8e2nh', 'agent', '$SCRATCH/project', '', NULL, '1qf8e2nh', 0, NULL, NULL, NULL, NULL, NULL, 'paused', 'general', 'scripted/model', '3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', NULL, 0, NULL, 1799076169812639, 1799076169925075, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', '1qf8e2nh', 7, 1, 1, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"[Partial. The last tool result was:]\n1\t# Project\n","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('ap43y4a1', 'run', '$SCRATCH/project', '', NULL, 'ap43y4a1', 0, NULL, NULL, NULL, NULL, NULL, 'run', 'workflow', 'scripted/model', '3fb94d5d73fceb60178741c893c529479c45775bf808bc6b7e2e74a2ff6ec7af', NULL, 0, NULL, 1799076169978983, 1799076170058460, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', 'ap43y4a1', 7, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"The script has not returned. These calls have finished:\n\nfirst call (1gq151rq): Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('1gq151rq', 'agent', '$SCRATCH/project', '', 'ap43y4a1', 'ap43y4a1', 1, '635344f60b80507dab0e-1-1', NULL, NULL, NULL, NULL, 'first call', 'general', 'scripted/model', '20aafddcedcf0c4dc1fd0724892f679ad45c3fa60281f8d386d55f48e1e7df2a', NULL, 0, NULL, 1799076170005433, 1799076170020807, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('eb4gamcb', 'agent', '$SCRATCH/project', '', 'ap43y4a1', 'ap43y4a1', 1, '106341cf5b1f3ef13e46-1-1', NULL, NULL, NULL, NULL, 'second call', 'general', 'scripted/model', '20aafddcedcf0c4dc1fd0724892f679ad45c3fa60281f8d386d55f48e1e7df2a', NULL, 0, NULL, 1799076170033636, 1799076170052745, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', 'ap43y4a1', 4, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('yzxdnf92', 'agent', '$SCRATCH/project', '', NULL, 'yzxdnf92', 0, NULL, NULL, NULL, NULL, NULL, 'asking', 'general', 'scripted/model', 'ea84b1bf6401ccdeb7ae0e51323013f7351625109f27ddfe9e1d93100e8c80b8', NULL, 0, NULL, 1799076170087196, 1799076170144593, 'waiting', 'question', NULL, 'sq36zkg3', 1, 0, NULL, NULL, 3, 1, 1, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('018t8r95', 'agent', '$SCRATCH/project', '', NULL, '018t8r95', 0, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'general', 'scripted/model', 'ea84b1bf6401ccdeb7ae0e51323013f7351625109f27ddfe9e1d93100e8c80b8', NULL, 0, NULL, 1799076170175914, 1799076170216518, 'cancelled', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('vw5h47n1', 'agent', '$SCRATCH/project', '', NULL, 'vw5h47n1', 0, NULL, NULL, NULL, NULL, NULL, 'running', 'general', 'scripted/model', 'ea84b1bf6401ccdeb7ae0e51323013f7351625109f27ddfe9e1d93100e8c80b8', NULL, 0, NULL, 1799076170252713, 1799076170269310, 'running', NULL, NULL, 'sq36zkg3', 1, 0, NULL, NULL, 2, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('t57z1ydf', 'agent', '$SCRATCH/project', '', NULL, 't57z1ydf', 0, NULL, NULL, NULL, NULL, NULL, 'queued', 'general', 'scripted/model', 'ea84b1bf6401ccdeb7ae0e51323013f7351625109f27ddfe9e1d93100e8c80b8', NULL, 0, NULL, 1799076170290735, 1799076170293059, 'queued', NULL, NULL, 'sq36zkg3', 1, 0, NULL, NULL, 1, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO entries VALUES ('8hgkj5tr', 0, 1799076169596609, '{"assigned":{"prompt":"completed","limits":{}}}');
INSERT INTO entries VALUES ('8hgkj5tr', 1, 1799076169605486, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('8hgkj5tr', 2, 1799076169620531, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":817,"cached":0,"cache_write":0,"output":2,"cost":2481000}}}');
INSERT INTO entries VALUES ('8hgkj5tr', 3, 1799076169624732, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('c7bkqxsq', 3, 1799076169668473, '{"forked":{"from":"8hgkj5tr","keeps_prefix":true}}');
INSERT INTO entries VALUES ('c7bkqxsq', 4, 1799076169668473, '{"assigned":{"preamble":"<terms>\nYou are a fork of the conversation above. Do only the assignment below.\nYou are read-only: nothing that you write is kept.\n</terms>","prompt":"forked","limits":{}}}');
INSERT INTO entries VALUES ('c7bkqxsq', 5, 1799076169684648, '{"requested":{"purpose":"step","reserved":{"input":1025,"output":16000,"cost":243843750,"estimated":true}}}');
INSERT INTO entries VALUES ('c7bkqxsq', 6, 1799076169697834, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":856,"cached":0,"cache_write":0,"output":2,"cost":2598000}}}');
INSERT INTO entries VALUES ('c7bkqxsq', 7, 1799076169700774, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('7vy8843h', 0, 1799076169737723, '{"assigned":{"prompt":"failed","limits":{}}}');
INSERT INTO entries VALUES ('7vy8843h', 1, 1799076169760446, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('7vy8843h', 2, 1799076169772434, '{"request_failed":{"failure":{"class":"fatal","message":"HTTP 400: No."},"usage":null}}');
INSERT INTO entries VALUES ('7vy8843h', 3, 1799076169774958, '{"stopped":{"status":"failed","reason":"provider","error":"HTTP 400: No."}}');
INSERT INTO entries VALUES ('1qf8e2nh', 0, 1799076169812502, '{"assigned":{"prompt":"paused","limits":{}}}');
INSERT INTO entries VALUES ('1qf8e2nh', 1, 1799076169824917, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('1qf8e2nh', 2, 1799076169834177, '{"replied":{"reply":{"calls":[{"id":"call_1","name":"read","arguments":"{\"path\":\"README.md\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":6,"cost":2538000}}}');
INSERT INTO entries VALUES ('1qf8e2nh', 3, 1799076169906188, '{"call_finished":{"call":0,"result":{"text":"1\t# Project\n"}}}');
INSERT INTO entries VALUES ('1qf8e2nh', 4, 1799076169906188, '{"requested":{"purpose":"step","reserved":{"input":923,"output":16000,"cost":243461250,"estimated":true}}}');
INSERT INTO entries VALUES ('1qf8e2nh', 5, 1799076169915170, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('1qf8e2nh', 6, 1799076169925075, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('ap43y4a1', 0, 1799076169978864, '{"program":{"file":"../run.js","path":"$SCRATCH/project/../run.js","source":"export const meta = { name: ''run'', description: ''Two calls'' }\nreturn [await agent(''first call''), await agent(''second call'')]","args":null,"role":null,"allow_failures":false}}');
INSERT INTO entries VALUES ('ap43y4a1', 1, 1799076169978864, '{"assigned":{"prompt":"run","limits":{"max_agents":1000}}}');
INSERT INTO entries VALUES ('ap43y4a1', 2, 1799076170001825, '{"script":{"began":{"retry":false,"spare_lost_commands":true,"budget":null,"phases":[]}}}');
INSERT INTO entries VALUES ('ap43y4a1', 3, 1799076170001825, '{"script":{"called":{"call":["635344f60b80507dab0e-1",1],"kind":"agent","label":"first call"}}}');
INSERT INTO entries VALUES ('1gq151rq', 0, 1799076170005091, '{"assigned":{"prompt":"first call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('1gq151rq', 1, 1799076170009843, '{"requested":{"purpose":"step","reserved":{"input":4546,"output":16000,"cost":257047500,"estimated":true}}}');
INSERT INTO entries VALUES ('1gq151rq', 2, 1799076170018185, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}');
INSERT INTO entries VALUES ('1gq151rq', 3, 1799076170020807, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('ap43y4a1', 4, 1799076170026271, '{"script":{"ended":{"call":["635344f60b80507dab0e-1",1],"result":{"reported":"4712fdfe9575bc035f9c"},"agent":"1gq151rq","usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}}');
INSERT INTO entries VALUES ('ap43y4a1', 5, 1799076170026271, '{"script":{"called":{"call":["106341cf5b1f3ef13e46-1",1],"kind":"agent","label":"second call"}}}');
INSERT INTO entries VALUES ('eb4gamcb', 0, 1799076170033517, '{"assigned":{"prompt":"second call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('eb4gamcb', 1, 1799076170038125, '{"requested":{"purpose":"step","reserved":{"input":4547,"output":16000,"cost":257051250,"estimated":true}}}');
INSERT INTO entries VALUES ('eb4gamcb', 2, 1799076170045915, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('eb4gamcb', 3, 1799076170052745, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('ap43y4a1', 6, 1799076170058460, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('yzxdnf92', 0, 1799076170086708, '{"assigned":{"prompt":"asking","limits":{}}}');
INSERT INTO entries VALUES ('yzxdnf92', 1, 1799076170124691, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('yzxdnf92', 2, 1799076170136236, '{"replied":{"reply":{"calls":[{"id":"call_2","name":"ask","arguments":"{\"question\":\"Which colour?\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":8,"cost":2568000}}}');
INSERT INTO entries VALUES ('018t8r95', 0, 1799076170175737, '{"assigned":{"prompt":"cancelled","limits":{}}}');
INSERT INTO entries VALUES ('018t8r95', 1, 1799076170188770, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('018t8r95', 2, 1799076170214760, '{"request_lost":{"usage":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('018t8r95', 3, 1799076170216518, '{"stopped":{"status":"cancelled","reason":null,"error":null}}');
INSERT INTO entries VALUES ('vw5h47n1', 0, 1799076170252537, '{"assigned":{"prompt":"running","limits":{}}}');
INSERT INTO entries VALUES ('vw5h47n1', 1, 1799076170269310, '{"requested":{"purpose":"step","reserved":{"input":4444,"output":16000,"cost":256665000,"estimated":true}}}');
INSERT INTO entries VALUES ('t57z1ydf', 0, 1799076170290642, '{"assigned":{"prompt":"queued","limits":{}}}');
INSERT INTO accounts VALUES ('8hgkj5tr', NULL, '{}', NULL, 0, 19250, 0, 0, 0, 1, 0, 0, 817, 0, 0, 2, 2481000);
INSERT INTO accounts VALUES ('c7bkqxsq', NULL, '{}', NULL, 0, 16119, 0, 0, 0, 1, 0, 0, 856, 0, 0, 2, 2598000);
INSERT INTO accounts VALUES ('7vy8843h', NULL, '{}', NULL, 0, 18176, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('1qf8e2nh', NULL, '{}', NULL, 0, 99970, 0, 0, 0, 1, 0, 0, 816, 0, 0, 6, 2538000);
INSERT INTO accounts VALUES ('ap43y4a1', NULL, '{"max_agents":1000}', NULL, 2, 25441, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO accounts VALUES ('1gq151rq', 'ap43y4a1', '{"max_steps":200}', NULL, 0, 10894, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO accounts VALUES ('eb4gamcb', 'ap43y4a1', '{"max_steps":200}', NULL, 0, 14541, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('yzxdnf92', NULL, '{}', NULL, 0, 20045, 0, 0, 0, 1, 0, 0, 816, 0, 0, 8, 2568000);
INSERT INTO accounts VALUES ('018t8r95', NULL, '{}', NULL, 0, 28933, 0, 0, 0, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500);
INSERT INTO accounts VALUES ('vw5h47n1', NULL, '{}', '{"input":4444,"output":16000,"cost":256665000,"estimated":true}', 0, 0, 1, 20444, 256665000, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('t57z1ydf', NULL, '{}', NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO charges VALUES ('8hgkj5tr', 1, 20822, 1, 0, 0, 817, 0, 0, 2, 2481000);
INSERT INTO charges VALUES ('c7bkqxsq', 1, 20822, 1, 0, 0, 856, 0, 0, 2, 2598000);
INSERT INTO charges VALUES ('1qf8e2nh', 1, 20822, 1, 0, 0, 816, 0, 0, 6, 2538000);
INSERT INTO charges VALUES ('1gq151rq', 1, 20822, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO charges VALUES ('yzxdnf92', 1, 20822, 1, 0, 0, 816, 0, 0, 8, 2568000);
INSERT INTO charges VALUES ('018t8r95', 1, 20822, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500);
INSERT INTO workers VALUES ('f3a6df8a7c72483c2c3f1e25d4eda673087ad07bbaa8aab9133e3247184bce2c', 'sq36zkg3');
INSERT INTO mail VALUES ('1qf8e2nh', 8, '{"by":"user","text":"a letter"}');
INSERT INTO inbox VALUES ('ak4a20n1', 'yzxdnf92', 'yzxdnf92', 'call_2 of step 1', 'question', '', NULL, 'Which colour?', 1799076170140613, NULL);
COMMIT;
