-- The id up to which the agent has read its archive on the XMPP server. It is empty for the start
-- of the archive, and null if the archive has never been read.
ALTER TABLE agents ADD COLUMN archive_position TEXT;
-- Whether the store is a backup that the agent has not yet started from.
ALTER TABLE agents ADD COLUMN is_restored INTEGER NOT NULL DEFAULT 0;
-- On PostgreSQL, it counts the commits of operators' commands, as `commits` does the agent's own.
ALTER TABLE agents ADD COLUMN edits INTEGER NOT NULL DEFAULT 0;

-- Messages whose recipient gives receipts, and has given none for these yet. `copies` counts how
-- often each was sent again, and `due` is when it next is. With none, it waits for a sign of life.
CREATE TABLE unconfirmed (
    agent    INTEGER NOT NULL,
    person   TEXT NOT NULL,
    id       TEXT NOT NULL,
    is_staff INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    copies   INTEGER NOT NULL,
    due      INTEGER,
    stanza   TEXT NOT NULL,
    PRIMARY KEY (agent, person, id)
) STRICT;
CREATE INDEX unconfirmed_due ON unconfirmed (agent, due) WHERE due IS NOT NULL;

-- Why routing chose the person whom a step asks.
ALTER TABLE history ADD COLUMN reason TEXT;

-- What leads' figures need of the history, packed for each run of queries. `opened` and `code` are
-- those of the run's last query. It can be made again from the history.
CREATE TABLE measured (
    opened INTEGER NOT NULL,
    code   INTEGER NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (opened, code)
) STRICT;

-- Conversations are counted from this index alone.
DROP INDEX tallies_by_age;
CREATE INDEX tallies_by_age ON tallies (began, agent, has_person, rating, asked_after_reply, citing_replies);
