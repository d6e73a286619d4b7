-- Times are microseconds since 1970. A `record` is JSON; the columns beside it are derived from
-- it, to be searched by. It is written for SQLite, and its types are translated for PostgreSQL.

-- All but `id` and `jid` is for replicas, as is the next table.
CREATE TABLE agents (
    id      INTEGER PRIMARY KEY,
    jid     TEXT NOT NULL UNIQUE,
    holder  TEXT,
    epoch   INTEGER NOT NULL DEFAULT 0,
    commits INTEGER NOT NULL DEFAULT 0
) STRICT;

-- `until` is in milliseconds.
CREATE TABLE replicas (
    id    TEXT PRIMARY KEY,
    until INTEGER NOT NULL,
    takes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Messages that have been acted on, so that one delivered twice acts once.
CREATE TABLE inbox (
    agent  INTEGER NOT NULL,
    sender TEXT NOT NULL,
    id     TEXT NOT NULL,
    digest BLOB NOT NULL,
    at     INTEGER NOT NULL,
    query  INTEGER,
    PRIMARY KEY (agent, sender, id, digest)
) STRICT, WITHOUT ROWID;

-- Stanzas that the server has not acknowledged yet.
CREATE TABLE outbox (
    ticket INTEGER PRIMARY KEY AUTOINCREMENT,
    agent  INTEGER NOT NULL,
    id     TEXT NOT NULL,
    stanza TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_of_agent ON outbox (agent, ticket);

-- Events that a webhook has not taken yet.
CREATE TABLE posts (
    ticket  INTEGER PRIMARY KEY,
    agent   INTEGER NOT NULL,
    webhook TEXT NOT NULL,
    id      TEXT NOT NULL UNIQUE,
    at      INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX posts_of_webhook ON posts (agent, webhook, ticket);

CREATE TABLE people (
    agent      INTEGER NOT NULL,
    jid        TEXT NOT NULL,
    held_since INTEGER,
    record     TEXT NOT NULL,
    PRIMARY KEY (agent, jid)
) STRICT, WITHOUT ROWID;
CREATE INDEX people_holding ON people (agent, held_since) WHERE held_since IS NOT NULL;

-- The peer of an errand is the agent that asked, a slash, and the code of its query.
CREATE TABLE conversations (
    agent    INTEGER NOT NULL,
    peer     TEXT NOT NULL,
    owner    TEXT NOT NULL,
    began    INTEGER,
    busy     INTEGER NOT NULL,
    wake_at  INTEGER,
    record   TEXT NOT NULL,
    PRIMARY KEY (agent, peer)
) STRICT, WITHOUT ROWID;
CREATE INDEX conversations_by_age ON conversations (agent, began, owner) WHERE began IS NOT NULL;
CREATE INDEX conversations_busy ON conversations (agent) WHERE busy = 1;
CREATE INDEX conversations_waking ON conversations (agent, wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE entries (
    agent    INTEGER NOT NULL,
    peer     TEXT NOT NULL,
    position INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (agent, peer, position)
) STRICT, WITHOUT ROWID;

-- Codes are random, so rows are kept in the order of opening: recent ones then share pages.
-- A query is open for as long as it has a `wake_at`, and has people's words for as long as it has an `owner`.
CREATE TABLE queries (
    id      INTEGER PRIMARY KEY,
    code    INTEGER NOT NULL UNIQUE,
    agent   INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    team    TEXT NOT NULL,
    tool    TEXT,
    owner   TEXT,
    opened  INTEGER NOT NULL,
    target  INTEGER,
    wake_at INTEGER,
    record  TEXT NOT NULL
) STRICT;
CREATE INDEX queries_by_age ON queries (opened, code, kind, team, target);
CREATE INDEX queries_with_words ON queries (agent, opened, owner, code) WHERE owner IS NOT NULL;
CREATE INDEX queries_waking ON queries (agent, wake_at, team, tool, code) WHERE wake_at IS NOT NULL;

-- One row for each person that a query was put to. `ended` is the greatest integer while it is open.
CREATE TABLE asked (
    agent     INTEGER NOT NULL,
    person    TEXT NOT NULL,
    ended     INTEGER NOT NULL,
    opened    INTEGER NOT NULL,
    code      INTEGER NOT NULL,
    timed_out INTEGER NOT NULL,
    weighs    INTEGER NOT NULL,
    PRIMARY KEY (agent, person, ended, opened, code)
) STRICT, WITHOUT ROWID;
CREATE INDEX asked_timed_out ON asked (agent, person, ended) WHERE timed_out = 1;

-- Queries that wait for someone on a team to be free. The most urgent have the lowest rank.
CREATE TABLE lines (
    agent  INTEGER NOT NULL,
    team   TEXT NOT NULL,
    rank   INTEGER NOT NULL,
    opened INTEGER NOT NULL,
    code   INTEGER NOT NULL,
    PRIMARY KEY (code, team)
) STRICT, WITHOUT ROWID;
CREATE INDEX lines_in_order ON lines (agent, team, rank, opened);

-- The audit trail. It is only ever added to, and holds nobody's words.
CREATE TABLE history (
    id    INTEGER PRIMARY KEY,
    query INTEGER NOT NULL,
    at    INTEGER NOT NULL,
    what  TEXT NOT NULL,
    who   TEXT,
    team  TEXT
) STRICT;
CREATE INDEX history_of_query ON history (query);

-- Saved answers. One that is retired keeps its row and its `origin`, a digest of the row that it
-- was imported from, so that importing that again adds nothing.
CREATE TABLE answers (
    id       INTEGER NOT NULL UNIQUE,
    team     TEXT NOT NULL,
    change   INTEGER NOT NULL,
    origin   BLOB,
    question TEXT,
    record   TEXT,
    meaning  BLOB
) STRICT;
CREATE INDEX answers_by_change ON answers (change);

-- What the model behind every `meaning` makes of one fixed sentence.
CREATE TABLE embedder (
    id    INTEGER PRIMARY KEY,
    probe BLOB NOT NULL
) STRICT;

CREATE TABLE uses (
    team   TEXT NOT NULL,
    kind   TEXT NOT NULL,
    at     INTEGER NOT NULL,
    people INTEGER NOT NULL
) STRICT;
CREATE INDEX uses_of_team ON uses (team, kind, at, people);

-- What each model's server has reported, by the hour.
CREATE TABLE tokens (
    hour   INTEGER NOT NULL,
    agent  INTEGER NOT NULL,
    model  TEXT NOT NULL,
    calls  INTEGER NOT NULL,
    input  INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (hour, agent, model)
) STRICT, WITHOUT ROWID;
