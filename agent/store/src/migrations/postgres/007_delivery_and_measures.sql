-- The same tables as in the SQLite migration of this name, whose comments explain them.

ALTER TABLE agents ADD COLUMN archive_position TEXT COLLATE "C";
ALTER TABLE agents ADD COLUMN is_restored BIGINT NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN edits BIGINT NOT NULL DEFAULT 0;

CREATE TABLE unconfirmed (
    agent    BIGINT NOT NULL,
    person   TEXT COLLATE "C" NOT NULL,
    id       TEXT COLLATE "C" NOT NULL,
    is_staff BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    copies   BIGINT NOT NULL,
    due      BIGINT,
    stanza   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (agent, person, id)
);
CREATE INDEX unconfirmed_due ON unconfirmed (agent, due) WHERE due IS NOT NULL;

ALTER TABLE history ADD COLUMN reason TEXT COLLATE "C";

CREATE TABLE measured (
    opened BIGINT NOT NULL,
    code   BIGINT NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (opened, code)
);

DROP INDEX tallies_by_age;
CREATE INDEX tallies_by_age ON tallies (began, agent, has_person, rating, asked_after_reply, citing_replies);
