-- The one secret from which agents derive the keys of emailed links and of web push.
CREATE TABLE secret (
    id    INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;
