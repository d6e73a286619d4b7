-- What could not be handled, kept for the operator. `kind` and `subject` say what it is. `person`
-- is whose words it may hold, and `content` is the message or the record, unless that is still in
-- its own table.
CREATE TABLE quarantine (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    agent   INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    person  TEXT,
    at      INTEGER NOT NULL,
    cause   TEXT NOT NULL,
    content TEXT,
    retry   INTEGER NOT NULL DEFAULT 0,
    UNIQUE (agent, kind, subject)
) STRICT;

-- The most urgent queries have the lowest rank, as in `lines`.
ALTER TABLE queries ADD COLUMN rank INTEGER NOT NULL DEFAULT -1;

-- `content` is JSON with all of a query that anyone wrote, and `record` keeps only the rest. `search`
-- is made from the content once the query has ended. Erasing a query replaces these two whole.
ALTER TABLE queries ADD COLUMN content TEXT NOT NULL DEFAULT '';
ALTER TABLE queries ADD COLUMN search TEXT;

-- The teams that have an open query after a transfer or an escalation. `queries` has the first team.
CREATE TABLE later_teams (
    code INTEGER NOT NULL,
    team TEXT NOT NULL,
    PRIMARY KEY (code, team)
) STRICT, WITHOUT ROWID;

-- Who is talking to which user in place of the model. `crossed` is a JSON list of queries' codes.
CREATE TABLE takeovers (
    agent       INTEGER NOT NULL,
    expert      TEXT NOT NULL,
    query       INTEGER NOT NULL,
    peer        TEXT NOT NULL,
    first_entry INTEGER NOT NULL,
    until       INTEGER NOT NULL,
    has_spoken  INTEGER NOT NULL,
    is_in_chat  INTEGER NOT NULL,
    crossed     TEXT NOT NULL,
    PRIMARY KEY (agent, expert)
) STRICT, WITHOUT ROWID;

-- The team that the person was asked for. It is empty once they have been taken off it.
ALTER TABLE asked ADD COLUMN team TEXT NOT NULL DEFAULT '';

-- Events keep their order only within a query. Older ones name none, and go before all others.
ALTER TABLE posts ADD COLUMN query INTEGER;

ALTER TABLE people ADD COLUMN saved_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN is_forgotten INTEGER NOT NULL DEFAULT 0;
CREATE INDEX people_forgotten ON people (agent, saved_at) WHERE is_forgotten = 1;

-- A conversation with nothing in it now has no row. This lets erasure find the older such rows.
UPDATE conversations SET began = 0 WHERE began IS NULL;
