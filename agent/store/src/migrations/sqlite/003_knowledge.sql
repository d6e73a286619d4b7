-- What was read from a library's files. A document is named by the digest of its file, so replicas
-- share the work. `probe` identifies the model behind its passages' embeddings.
CREATE TABLE documents (
    library  TEXT NOT NULL,
    digest   BLOB NOT NULL,
    passages INTEGER NOT NULL,
    probe    BLOB,
    PRIMARY KEY (library, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE passages (
    library   TEXT NOT NULL,
    digest    BLOB NOT NULL,
    position  INTEGER NOT NULL,
    heading   TEXT NOT NULL,
    fragment  TEXT,
    text      TEXT NOT NULL,
    embedding BLOB,
    PRIMARY KEY (library, digest, position)
) STRICT;

-- Names the file that a saved answer was imported from, so that it can go when its row does.
ALTER TABLE answers ADD COLUMN source TEXT;

-- The bytes of the images that users sent. `position` is that of the entry that each came with.
CREATE TABLE images (
    agent    INTEGER NOT NULL,
    peer     TEXT NOT NULL,
    position INTEGER NOT NULL,
    bytes    BLOB NOT NULL,
    PRIMARY KEY (agent, peer, position)
) STRICT;

-- The plain questions that people have answered, until they are erased. `team` is the one that
-- answered, and `standing` is 'gap', 'review' or 'settled'.
CREATE TABLE answered_questions (
    code     INTEGER PRIMARY KEY,
    team     TEXT NOT NULL,
    standing TEXT NOT NULL,
    opened   INTEGER NOT NULL
) STRICT;
CREATE INDEX answered_questions_of_team ON answered_questions (team, standing, opened);
INSERT INTO answered_questions SELECT code, team, 'gap', opened FROM queries
WHERE kind = 'question' AND owner IS NOT NULL
    AND id IN (SELECT query FROM history WHERE what IN ('answered', 'late_answer'));

-- Tells whether a passage that an expert overruled is still there.
CREATE INDEX passages_by_text ON passages (library, substr(text, 1, 32));
