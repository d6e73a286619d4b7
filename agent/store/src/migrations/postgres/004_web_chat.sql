-- What visitors wrote and were told in web chat. `position` is the line's time in microseconds,
-- raised if need be so that it rises within a chat.
CREATE TABLE chat_lines (
    agent    BIGINT NOT NULL,
    visitor  TEXT NOT NULL,
    position BIGINT NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (agent, visitor, position)
);
