//! An app's request, in the format of the server that it goes to.
