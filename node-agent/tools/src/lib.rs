//! The tools that agents call, confined to granted folders.
