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
