-- Conversations as they are counted and reviewed. Each has its owner's entries from `first_entry` up
-- to the next one's. Erasing leaves the counts, and no `owner`. `rating` is the latest of its ratings.
CREATE TABLE tallies (
    id                TEXT PRIMARY KEY,
    agent             INTEGER NOT NULL,
    owner             TEXT,
    began             INTEGER NOT NULL,
    first_entry       INTEGER NOT NULL,
    has_person        INTEGER NOT NULL DEFAULT 0,
    asked_after_reply INTEGER NOT NULL DEFAULT 0,
    citing_replies    INTEGER NOT NULL DEFAULT 0,
    rating            INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX tallies_by_age ON tallies (began);
CREATE INDEX tallies_of_owner ON tallies (agent, owner, first_entry, began) WHERE owner IS NOT NULL;
CREATE INDEX tallies_unhelpful ON tallies (agent, began) WHERE rating = 0 AND owner IS NOT NULL;

CREATE TABLE ratings (
    tally      TEXT NOT NULL,
    entry      INTEGER NOT NULL,
    is_helpful INTEGER NOT NULL,
    comment    TEXT NOT NULL,
    at         INTEGER NOT NULL,
    PRIMARY KEY (tally, entry)
) STRICT;

-- Each time that a reviewer has opened a conversation. It is only ever added to.
CREATE TABLE readings (
    tally    TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    at       INTEGER NOT NULL
) STRICT;
CREATE INDEX readings_of_tally ON readings (tally, at);
