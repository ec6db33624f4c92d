-- The turns of chats whose first payload is stored without its copy of the `earlier` turns. The turn `next`
-- starts with the same ones.
CREATE TABLE turns (run BLOB PRIMARY KEY, next BLOB NOT NULL, earlier INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX turns_before ON turns (next);
