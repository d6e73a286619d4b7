-- The one secret from which agents derive the keys of emailed links and of web push.
CREATE TABLE secret (
    id    BIGINT PRIMARY KEY,
    bytes BYTEA NOT NULL
);
