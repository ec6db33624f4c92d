//! The agent loop, as a state machine folded from a journal.
