//! The node-agent: claims runs and drives them through the gate.
