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
UPDATE queries SET rank = -2 WHERE wake_at IS NOT NULL AND record LIKE '%"urgency":"high"%';
UPDATE queries SET rank = 0 WHERE wake_at IS NOT NULL AND rank = -1 AND record LIKE '%"urgency":"low"%';

-- The team that the person was asked for. It is empty in older rows, whose record has it.
ALTER TABLE asked ADD COLUMN team TEXT NOT NULL DEFAULT '';

-- Events keep their order only within a query. Older ones name none, and go before all others.
ALTER TABLE posts ADD COLUMN query INTEGER;

ALTER TABLE people ADD COLUMN saved_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN is_forgotten INTEGER NOT NULL DEFAULT 0;
CREATE INDEX people_forgotten ON people (agent, saved_at) WHERE is_forgotten = 1;

-- A conversation with nothing in it now has no row. This lets erasure find the older such rows.
UPDATE conversations SET began = 0 WHERE began IS NULL;
