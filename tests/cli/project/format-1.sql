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
INSERT INTO settings VALUES ('salt', 'nbs3c5vk2pmyt4p8psgaadezs2s8s9jd');
INSERT INTO contracts VALUES ('7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('e965c060d31b428c2db0e9fadc7473a6dcbeee30a344813a44c5825db5c97998', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"peers","description":"List my siblings","parameters":{"type":"object","properties":{}}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"deny","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO contracts VALUES ('54a24848cee4662f9549609b4b9a42fb29e853380bb2db79fe05b5e007a8a515', '{"role":"general","system":"Do the task that you were given, completely, and nothing beyond it. Read code before you change it, follow its conventions, and check your work where you can. Your last message is your report: say what you did, what you checked, and what is left or uncertain.\n\nThe project''s folder is $SCRATCH/project/\n\n# Roles for `task`\n\n- check: Reviews and tests. Read-only.\n- explore: Finds things in the project and answers questions about it. Read-only.\n- general: Does any task: reads, edits, runs commands and delegates.\n- implement: Makes one change itself.\n- plan: Studies the project and writes a plan for a change. Read-only.\n- research: Investigates; writes only notes.","definitions":[{"name":"read","description":"Read a file, image or folder. offset, limit: lines","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"},"column":{"type":"integer"}},"required":["path"]}},{"name":"grep","description":"Search files by regex. path may be a glob","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"glob","description":"Find files, e.g. src/**/*.rs","parameters":{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}},{"name":"bash","description":"Run a command; no stdin. network needs approval","parameters":{"type":"object","properties":{"command":{"type":"string"},"timeout_s":{"type":"integer"},"background":{"type":"boolean"},"network":{"type":"boolean"}},"required":["command"]}},{"name":"task","description":"Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. scope: globs it may change. check: command that must pass. continue_from: agent id","parameters":{"type":"object","properties":{"prompt":{"type":"string"},"description":{"type":"string"},"name":{"type":"string"},"role":{"type":"string"},"model":{"type":"string"},"scope":{"type":"array","items":{"type":"string"}},"check":{"type":"string"},"lock":{"type":"string"},"flow":{"type":"string"},"max_steps":{"type":"integer"},"background":{"type":"boolean"},"continue_from":{"type":"string"},"fork":{"type":"boolean"}},"required":["prompt"]}},{"name":"wait","description":"Await agents'' reports. offset: read on. mail: wake on a message","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}},"timeout_s":{"type":"integer"},"offset":{"type":"integer"},"mail":{"type":"boolean"}}}},{"name":"cancel","description":"Stop agents","parameters":{"type":"object","properties":{"ids":{"type":"array","items":{"type":"string"}}},"required":["ids"]}},{"name":"diff","description":"Show an agent''s edits","parameters":{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"}},"required":["id"]}},{"name":"send","description":"Message a name, id, parent or siblings","parameters":{"type":"object","properties":{"to":{"type":"string"},"text":{"type":"string"},"type":{"type":"string"}},"required":["to","text"]}},{"name":"ask","description":"Ask my caller and wait","parameters":{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}}],"tools":["read","grep","glob","bash","task","wait","cancel","diff","send","ask"],"model":{"endpoint":{"provider":"scripted","api":"anthropic","base_url":"$MODEL","key_env":"SCRIPTED_KEY","idle_timeout":{"secs":300,"nanos":0},"max_completion_tokens":false},"id":"model","context":null,"max_output":null,"price":{"base":{"input":3.0,"cached":0.3,"cache_write":3.75,"output":15.0},"tiers":[]},"images":null,"effort":null,"temperature":null,"top_p":null},"authority":{"tools":["read","grep","glob","bash","task","wait","cancel","diff","peers","send","ask","report","phase"],"outside":{"only":[],"denied":[]},"read_only":true,"scope":[],"in_place":false,"network":false,"no_sandbox":false,"allow_read":[],"allow_write":[],"approvals":"ask","is_served":false},"schema":null,"check":null,"integrate":false,"lock":null,"project":"$SCRATCH/project","folder":"","workspace":{"include":[],"env":[],"host_ports":[],"setup":null},"team":{"parent_task":null,"tags":[],"context":{},"context_files":{},"flow":null,"council":null}}');
INSERT INTO agents VALUES ('m1dazrm8', 'agent', '$SCRATCH/project', '', NULL, 'm1dazrm8', 0, NULL, NULL, NULL, NULL, NULL, 'completed', 'general', 'scripted/model', '7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', NULL, 0, NULL, 1799076580318390, 1799076580361237, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('yhxe3mva', 'agent', '$SCRATCH/project', '', NULL, 'yhxe3mva', 0, NULL, NULL, NULL, NULL, NULL, 'forked', 'general', 'scripted/model', '7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', 'm1dazrm8', 3, NULL, 1799076580425004, 1799076580456974, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 8, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('cjmxkjjc', 'agent', '$SCRATCH/project', '', NULL, 'cjmxkjjc', 0, NULL, NULL, NULL, NULL, NULL, 'failed', 'general', 'scripted/model', '7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', NULL, 0, NULL, 1799076580496388, 1799076580525170, 'failed', 'provider', NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":"HTTP 400: No.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('9vgn89sn', 'agent', '$SCRATCH/project', '', NULL, '9vgn89sn', 0, NULL, NULL, NULL, NULL, NULL, 'paused', 'general', 'scripted/model', '7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', NULL, 0, NULL, 1799076580568621, 1799076580704925, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', '9vgn89sn', 7, 1, 1, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"[Partial. The last tool result was:]\n1\t# Project\n","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('31njjzc1', 'run', '$SCRATCH/project', '', NULL, '31njjzc1', 0, NULL, NULL, NULL, NULL, NULL, 'run', 'workflow', 'scripted/model', '7cf79e21be98e98b84e7f9605b7580dd2e734efa3db85b4f0e6748720c2b88fa', NULL, 0, NULL, 1799076580775651, 1799076580885592, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', '31njjzc1', 7, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":"The script has not returned. These calls have finished:\n\nfirst call (622y8hnz): Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('622y8hnz', 'agent', '$SCRATCH/project', '', '31njjzc1', '31njjzc1', 1, '635344f60b80507dab0e-1-1', NULL, NULL, NULL, NULL, 'first call', 'general', 'scripted/model', 'e965c060d31b428c2db0e9fadc7473a6dcbeee30a344813a44c5825db5c97998', NULL, 0, NULL, 1799076580815709, 1799076580840510, 'completed', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 1, 0, 1, 0, '{"error":null,"report":"Stored.","output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('n212761z', 'agent', '$SCRATCH/project', '', '31njjzc1', '31njjzc1', 1, '106341cf5b1f3ef13e46-1-1', NULL, NULL, NULL, NULL, 'second call', 'general', 'scripted/model', 'e965c060d31b428c2db0e9fadc7473a6dcbeee30a344813a44c5825db5c97998', NULL, 0, NULL, 1799076580854614, 1799076580880878, 'paused', 'quota', NULL, NULL, 1, 0, '{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}', '31njjzc1', 4, 0, 0, 1, 0, '{"error":"HTTP 429: The organization has reached its spend limit.","report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('ee902tz4', 'agent', '$SCRATCH/project', '', NULL, 'ee902tz4', 0, NULL, NULL, NULL, NULL, NULL, 'asking', 'general', 'scripted/model', '54a24848cee4662f9549609b4b9a42fb29e853380bb2db79fe05b5e007a8a515', NULL, 0, NULL, 1799076580927873, 1799076581001199, 'waiting', 'question', NULL, 'vaw56zqe', 1, 0, NULL, NULL, 3, 1, 1, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('5q3s76qm', 'agent', '$SCRATCH/project', '', NULL, '5q3s76qm', 0, NULL, NULL, NULL, NULL, NULL, 'cancelled', 'general', 'scripted/model', '54a24848cee4662f9549609b4b9a42fb29e853380bb2db79fe05b5e007a8a515', NULL, 0, NULL, 1799076581040732, 1799076581084481, 'cancelled', NULL, NULL, NULL, 1, 0, NULL, NULL, 4, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('xx68qh40', 'agent', '$SCRATCH/project', '', NULL, 'xx68qh40', 0, NULL, NULL, NULL, NULL, NULL, 'running', 'general', 'scripted/model', '54a24848cee4662f9549609b4b9a42fb29e853380bb2db79fe05b5e007a8a515', NULL, 0, NULL, 1799076581104610, 1799076581128518, 'running', NULL, NULL, 'vaw56zqe', 1, 0, NULL, NULL, 2, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO agents VALUES ('jj20qhsk', 'agent', '$SCRATCH/project', '', NULL, 'jj20qhsk', 0, NULL, NULL, NULL, NULL, NULL, 'queued', 'general', 'scripted/model', '54a24848cee4662f9549609b4b9a42fb29e853380bb2db79fe05b5e007a8a515', NULL, 0, NULL, 1799076581172780, 1799076581181516, 'queued', NULL, NULL, 'vaw56zqe', 1, 0, NULL, NULL, 1, 0, 0, 1, 0, '{"error":null,"report":null,"output":null,"failures":[],"warnings":[],"logs":[],"work":{"base":null,"files":null,"changes":[],"uncaptured":false,"conflicted":false,"kept":[],"apart":[],"fate":null},"phases":[]}', 'whole');
INSERT INTO entries VALUES ('m1dazrm8', 0, 1799076580317897, '{"assigned":{"prompt":"completed","limits":{}}}');
INSERT INTO entries VALUES ('m1dazrm8', 1, 1799076580336923, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('m1dazrm8', 2, 1799076580349993, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":817,"cached":0,"cache_write":0,"output":2,"cost":2481000}}}');
INSERT INTO entries VALUES ('m1dazrm8', 3, 1799076580361237, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('yhxe3mva', 3, 1799076580424544, '{"forked":{"from":"m1dazrm8","keeps_prefix":true}}');
INSERT INTO entries VALUES ('yhxe3mva', 4, 1799076580424544, '{"assigned":{"preamble":"<terms>\nYou are a fork of the conversation above. Do only the assignment below.\nYou are read-only: nothing that you write is kept.\n</terms>","prompt":"forked","limits":{}}}');
INSERT INTO entries VALUES ('yhxe3mva', 5, 1799076580438599, '{"requested":{"purpose":"step","reserved":{"input":1025,"output":16000,"cost":243843750,"estimated":true}}}');
INSERT INTO entries VALUES ('yhxe3mva', 6, 1799076580453904, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":856,"cached":0,"cache_write":0,"output":2,"cost":2598000}}}');
INSERT INTO entries VALUES ('yhxe3mva', 7, 1799076580456974, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('cjmxkjjc', 0, 1799076580496182, '{"assigned":{"prompt":"failed","limits":{}}}');
INSERT INTO entries VALUES ('cjmxkjjc', 1, 1799076580508820, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('cjmxkjjc', 2, 1799076580520508, '{"request_failed":{"failure":{"class":"fatal","message":"HTTP 400: No."},"usage":null}}');
INSERT INTO entries VALUES ('cjmxkjjc', 3, 1799076580525170, '{"stopped":{"status":"failed","reason":"provider","error":"HTTP 400: No."}}');
INSERT INTO entries VALUES ('9vgn89sn', 0, 1799076580568486, '{"assigned":{"prompt":"paused","limits":{}}}');
INSERT INTO entries VALUES ('9vgn89sn', 1, 1799076580587984, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('9vgn89sn', 2, 1799076580605009, '{"replied":{"reply":{"calls":[{"id":"call_1","name":"read","arguments":"{\"path\":\"README.md\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":6,"cost":2538000}}}');
INSERT INTO entries VALUES ('9vgn89sn', 3, 1799076580686503, '{"call_finished":{"call":0,"result":{"text":"1\t# Project\n"}}}');
INSERT INTO entries VALUES ('9vgn89sn', 4, 1799076580686503, '{"requested":{"purpose":"step","reserved":{"input":923,"output":16000,"cost":243461250,"estimated":true}}}');
INSERT INTO entries VALUES ('9vgn89sn', 5, 1799076580695610, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('9vgn89sn', 6, 1799076580704925, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('31njjzc1', 0, 1799076580775508, '{"program":{"file":"../run.js","path":"$SCRATCH/project/../run.js","source":"export const meta = { name: ''run'', description: ''Two calls'' }\nreturn [await agent(''first call''), await agent(''second call'')]","args":null,"role":null,"allow_failures":false}}');
INSERT INTO entries VALUES ('31njjzc1', 1, 1799076580775508, '{"assigned":{"prompt":"run","limits":{"max_agents":1000}}}');
INSERT INTO entries VALUES ('31njjzc1', 2, 1799076580808835, '{"script":{"began":{"retry":false,"spare_lost_commands":true,"budget":null,"phases":[]}}}');
INSERT INTO entries VALUES ('31njjzc1', 3, 1799076580808835, '{"script":{"called":{"call":["635344f60b80507dab0e-1",1],"kind":"agent","label":"first call"}}}');
INSERT INTO entries VALUES ('622y8hnz', 0, 1799076580815284, '{"assigned":{"prompt":"first call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('622y8hnz', 1, 1799076580827101, '{"requested":{"purpose":"step","reserved":{"input":4546,"output":16000,"cost":257047500,"estimated":true}}}');
INSERT INTO entries VALUES ('622y8hnz', 2, 1799076580837373, '{"replied":{"reply":{"text":"Stored.","stop":"end"},"usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}');
INSERT INTO entries VALUES ('622y8hnz', 3, 1799076580840510, '{"stopped":{"status":"completed","reason":null,"error":null}}');
INSERT INTO entries VALUES ('31njjzc1', 4, 1799076580848741, '{"script":{"ended":{"call":["635344f60b80507dab0e-1",1],"result":{"reported":"4712fdfe9575bc035f9c"},"agent":"622y8hnz","usage":{"input":842,"cached":0,"cache_write":0,"output":2,"cost":2556000}}}}');
INSERT INTO entries VALUES ('31njjzc1', 5, 1799076580848741, '{"script":{"called":{"call":["106341cf5b1f3ef13e46-1",1],"kind":"agent","label":"second call"}}}');
INSERT INTO entries VALUES ('n212761z', 0, 1799076580854454, '{"assigned":{"prompt":"second call","limits":{"max_steps":200}}}');
INSERT INTO entries VALUES ('n212761z', 1, 1799076580861546, '{"requested":{"purpose":"step","reserved":{"input":4547,"output":16000,"cost":257051250,"estimated":true}}}');
INSERT INTO entries VALUES ('n212761z', 2, 1799076580873135, '{"request_failed":{"failure":{"class":"quota","message":"HTTP 429: The organization has reached its spend limit."},"usage":null}}');
INSERT INTO entries VALUES ('n212761z', 3, 1799076580880878, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('31njjzc1', 6, 1799076580885592, '{"stopped":{"status":"paused","reason":"quota","error":"HTTP 429: The organization has reached its spend limit."}}');
INSERT INTO entries VALUES ('ee902tz4', 0, 1799076580927422, '{"assigned":{"prompt":"asking","limits":{}}}');
INSERT INTO entries VALUES ('ee902tz4', 1, 1799076580977115, '{"requested":{"purpose":"step","reserved":{"input":4443,"output":16000,"cost":256661250,"estimated":true}}}');
INSERT INTO entries VALUES ('ee902tz4', 2, 1799076580989881, '{"replied":{"reply":{"calls":[{"id":"call_2","name":"ask","arguments":"{\"question\":\"Which colour?\"}"}],"stop":"tool_calls"},"usage":{"input":816,"cached":0,"cache_write":0,"output":8,"cost":2568000}}}');
INSERT INTO entries VALUES ('5q3s76qm', 0, 1799076581040539, '{"assigned":{"prompt":"cancelled","limits":{}}}');
INSERT INTO entries VALUES ('5q3s76qm', 1, 1799076581054116, '{"requested":{"purpose":"step","reserved":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('5q3s76qm', 2, 1799076581080423, '{"request_lost":{"usage":{"input":4446,"output":16000,"cost":256672500,"estimated":true}}}');
INSERT INTO entries VALUES ('5q3s76qm', 3, 1799076581084481, '{"stopped":{"status":"cancelled","reason":null,"error":null}}');
INSERT INTO entries VALUES ('xx68qh40', 0, 1799076581104231, '{"assigned":{"prompt":"running","limits":{}}}');
INSERT INTO entries VALUES ('xx68qh40', 1, 1799076581128518, '{"requested":{"purpose":"step","reserved":{"input":4444,"output":16000,"cost":256665000,"estimated":true}}}');
INSERT INTO entries VALUES ('jj20qhsk', 0, 1799076581172577, '{"assigned":{"prompt":"queued","limits":{}}}');
INSERT INTO accounts VALUES ('m1dazrm8', NULL, '{}', NULL, 0, 24325, 0, 0, 0, 1, 0, 0, 817, 0, 0, 2, 2481000);
INSERT INTO accounts VALUES ('yhxe3mva', NULL, '{}', NULL, 0, 18312, 0, 0, 0, 1, 0, 0, 856, 0, 0, 2, 2598000);
INSERT INTO accounts VALUES ('cjmxkjjc', NULL, '{}', NULL, 0, 16293, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('9vgn89sn', NULL, '{}', NULL, 0, 116973, 0, 0, 0, 1, 0, 0, 816, 0, 0, 6, 2538000);
INSERT INTO accounts VALUES ('31njjzc1', NULL, '{"max_agents":1000}', NULL, 2, 32588, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO accounts VALUES ('622y8hnz', '31njjzc1', '{"max_steps":200}', NULL, 0, 13269, 0, 0, 0, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO accounts VALUES ('n212761z', '31njjzc1', '{"max_steps":200}', NULL, 0, 19312, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('ee902tz4', NULL, '{}', NULL, 0, 27498, 0, 0, 0, 1, 0, 0, 816, 0, 0, 8, 2568000);
INSERT INTO accounts VALUES ('5q3s76qm', NULL, '{}', NULL, 0, 30152, 0, 0, 0, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500);
INSERT INTO accounts VALUES ('xx68qh40', NULL, '{}', '{"input":4444,"output":16000,"cost":256665000,"estimated":true}', 0, 0, 1, 20444, 256665000, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO accounts VALUES ('jj20qhsk', NULL, '{}', NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO charges VALUES ('m1dazrm8', 1, 20822, 1, 0, 0, 817, 0, 0, 2, 2481000);
INSERT INTO charges VALUES ('yhxe3mva', 1, 20822, 1, 0, 0, 856, 0, 0, 2, 2598000);
INSERT INTO charges VALUES ('9vgn89sn', 1, 20822, 1, 0, 0, 816, 0, 0, 6, 2538000);
INSERT INTO charges VALUES ('622y8hnz', 1, 20822, 1, 0, 0, 842, 0, 0, 2, 2556000);
INSERT INTO charges VALUES ('ee902tz4', 1, 20822, 1, 0, 0, 816, 0, 0, 8, 2568000);
INSERT INTO charges VALUES ('5q3s76qm', 1, 20822, 1, 0, 1, 4446, NULL, NULL, 16000, 256672500);
INSERT INTO workers VALUES ('03efb9d362124d76fccfe705a6d15774e9c28fb3026f505b7ee14a3427a4b73e', 'vaw56zqe');
INSERT INTO mail VALUES ('9vgn89sn', 8, '{"by":"user","text":"a letter"}');
INSERT INTO inbox VALUES ('p8tkarkk', 'ee902tz4', 'ee902tz4', 'call_2 of step 1', 'question', '', NULL, 'Which colour?', 1799076580996964, NULL);
COMMIT;
