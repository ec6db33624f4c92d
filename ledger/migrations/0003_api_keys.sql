-- `digest` is the SHA-256 of the key. A revoked key keeps its row, so that a name in the log means one key.
CREATE TABLE api_keys (
    digest BLOB PRIMARY KEY,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    UNIQUE (namespace, name)
);
