//! Pure functions that classify, combine, place, permit and redact.
