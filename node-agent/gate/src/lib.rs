//! The gate: classify, place, record, and only then clear a step.
