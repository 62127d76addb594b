//! OTLP over HTTP.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsPartialSuccess, ExportMetricsServiceResponse};
use prost::Message;
use serde_json::{Value, json};

use super::admit;
use crate::clock;
use crate::engine::IngestStats;
use crate::server::http::admission::Effort;
use crate::server::http::encoding;
use crate::server::http::error::ApiError;
use crate::server::shared::Monitor;
use crate::telemetry::Protocol;
use crate::telemetry::otlp::{self, Encoding, LOG_RECORDS, LogOptions, Signal};

const PROTOBUF: &str = "application/x-protobuf";

/// `google.rpc.Status`, the body of every OTLP error.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

/// The replies to the three signals differ in one field's name, and not at all in protobuf.
pub fn protobuf_reply(stats: &IngestStats) -> ExportMetricsServiceResponse {
    let partial = |(count, why): (u64, &str)| ExportMetricsPartialSuccess {
        rejected_data_points: count.cast_signed(),
        error_message: why.to_owned(),
    };
    ExportMetricsServiceResponse { partial_success: stats.refusal().map(partial) }
}

pub fn ingest(
    monitor: &Monitor,
    bytes: &[u8],
    encoding: Encoding,
    mut signal: Signal,
) -> Result<IngestStats, ApiError> {
    otlp::check_size(bytes, encoding)?;
    if let Signal::Logs(options) = &mut signal {
        *options = LogOptions { arrival: Some(clock::now()), is_unwanted: !monitor.engine().may_want(LOG_RECORDS) };
    }
    let mut batch = monitor.admission.empty_batch(Protocol::Otlp);
    otlp::decode(bytes, encoding, signal, &mut batch)?;
    let stats = monitor.ingest(&batch);
    monitor.admission.recycle_batch(batch);
    Ok(stats)
}

pub async fn metrics(State(monitor): State<Arc<Monitor>>, headers: HeaderMap, body: Body) -> Response {
    export(monitor, headers, body, Signal::Metrics, "rejectedDataPoints").await
}

pub async fn traces(State(monitor): State<Arc<Monitor>>, headers: HeaderMap, body: Body) -> Response {
    export(monitor, headers, body, Signal::Traces, "rejectedSpans").await
}

pub async fn logs(State(monitor): State<Arc<Monitor>>, headers: HeaderMap, body: Body) -> Response {
    export(monitor, headers, body, Signal::Logs(LogOptions::default()), "rejectedLogRecords").await
}

async fn export(monitor: Arc<Monitor>, headers: HeaderMap, body: Body, signal: Signal, rejected: &str) -> Response {
    let encoding = match encoding::media_type(&headers).as_str() {
        PROTOBUF | "application/protobuf" => Some(Encoding::Protobuf),
        "application/json" => Some(Encoding::Json),
        _ => None,
    };
    let admitted = admit(&monitor, headers, body, encoding::decompress, Effort::Unknown, move |monitor, _, bytes| {
        let unknown = || ApiError::unsupported(format!("the content type must be {PROTOBUF} or application/json"));
        ingest(monitor, bytes, encoding.ok_or_else(unknown)?, signal)
    });
    let encoding = encoding.unwrap_or(Encoding::Json);
    match admitted.await {
        Ok(stats) => {
            let partial = |(count, why): (u64, &str)| json!({"partialSuccess": {rejected: count.to_string(), "errorMessage": why}});
            reply(StatusCode::OK, encoding, &protobuf_reply(&stats), stats.refusal().map_or(json!({}), partial))
        }
        Err(error) => {
            let status = RpcStatus { code: error.grpc_code().into(), message: error.message.clone() };
            let json = json!({"code": status.code, "message": status.message});
            (error.headers(), reply(error.status, encoding, &status, json)).into_response()
        }
    }
}

/// OTLP replies in the request's encoding.
fn reply(status: StatusCode, encoding: Encoding, protobuf: &impl Message, json: Value) -> Response {
    match encoding {
        Encoding::Protobuf => (status, [(CONTENT_TYPE, PROTOBUF)], protobuf.encode_to_vec()).into_response(),
        Encoding::Json => (status, Json(json)).into_response(),
    }
}
