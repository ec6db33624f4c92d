//! The resource types of aedile.dev and their validation.
