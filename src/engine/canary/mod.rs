//! A canary against its baseline.
