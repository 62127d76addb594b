//! The ways in which telemetry comes in.

pub mod admission;
pub mod alertmanager;
pub mod backend;
pub mod buffer_pool;
pub mod otlp_grpc;
pub mod otlp_http;
pub mod pushgateway;
pub mod remote_write;
pub mod scrape;
