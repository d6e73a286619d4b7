-- The same tables as in the SQLite migration of this name, whose comments explain them.

CREATE TABLE documents (
    library  TEXT COLLATE "C" NOT NULL,
    digest   BYTEA NOT NULL,
    passages BIGINT NOT NULL,
    probe    BYTEA,
    PRIMARY KEY (library, digest)
);

CREATE TABLE passages (
    library   TEXT COLLATE "C" NOT NULL,
    digest    BYTEA NOT NULL,
    position  BIGINT NOT NULL,
    heading   TEXT COLLATE "C" NOT NULL,
    fragment  TEXT COLLATE "C",
    text      TEXT COLLATE "C" NOT NULL,
    embedding BYTEA,
    PRIMARY KEY (library, digest, position)
);

ALTER TABLE answers ADD COLUMN source TEXT COLLATE "C";

CREATE TABLE images (
    agent    BIGINT NOT NULL,
    peer     TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    bytes    BYTEA NOT NULL,
    PRIMARY KEY (agent, peer, position)
);
-- Images are compressed already, and a piece of an uncompressed value is read without the rest.
ALTER TABLE images ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE answered_questions (
    code     BIGINT PRIMARY KEY,
    team     TEXT COLLATE "C" NOT NULL,
    standing TEXT COLLATE "C" NOT NULL,
    opened   BIGINT NOT NULL
);
CREATE INDEX answered_questions_of_team ON answered_questions (team, standing, opened);
INSERT INTO answered_questions SELECT code, team, 'gap', opened FROM queries
WHERE kind = 'question' AND owner IS NOT NULL
    AND id IN (SELECT query FROM history WHERE what IN ('answered', 'late_answer'));

CREATE INDEX passages_by_text ON passages (library, substr(text, 1, 32));
