//! A scripted, recording model server for tests.
