-- `space` is ORGANISATION/NAMESPACE/NAME, so a namespace that changes hands starts with nothing.
-- `words` is the length that search ranks by, and `run` the run that wrote the note.
CREATE TABLE notes (
    id BLOB PRIMARY KEY,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    words INTEGER NOT NULL,
    run BLOB NOT NULL,
    note TEXT NOT NULL
);
CREATE UNIQUE INDEX notes_of_space ON notes (space, key);
CREATE INDEX notes_lengths ON notes (space, words);
CREATE INDEX notes_of_run ON notes (run);

-- How often each word is in each note. The other columns repeat what ranking needs of the note.
CREATE TABLE note_words (
    space TEXT NOT NULL,
    word TEXT NOT NULL,
    note BLOB NOT NULL,
    times INTEGER NOT NULL,
    words INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    kind TEXT NOT NULL,
    PRIMARY KEY (space, word, note)
) WITHOUT ROWID;
CREATE INDEX note_words_of_note ON note_words (note);

-- `holder` is the run that last pulled it, until `until`. An acknowledged message has no `letter`, and
-- keeps its row while its `sender` could still post it again.
CREATE TABLE mail (
    mailbox TEXT NOT NULL,
    number INTEGER NOT NULL,
    once BLOB,
    sender BLOB,
    holder BLOB,
    until INTEGER NOT NULL,
    letter TEXT,
    PRIMARY KEY (mailbox, number)
);
CREATE UNIQUE INDEX mail_once ON mail (once) WHERE once IS NOT NULL;
CREATE INDEX mail_of_run ON mail (sender) WHERE sender IS NOT NULL;
CREATE TABLE mailboxes (mailbox TEXT PRIMARY KEY, posted INTEGER NOT NULL);

-- Every time up to `seen` has been dealt with. `previous` is the last that fired, and `run` its run.
CREATE TABLE schedules (
    namespace TEXT NOT NULL,
    workflow TEXT NOT NULL,
    print TEXT NOT NULL,
    seen INTEGER NOT NULL,
    previous INTEGER,
    run BLOB,
    PRIMARY KEY (namespace, workflow)
);
