//! Model servers: wire formats, health and supervision.
