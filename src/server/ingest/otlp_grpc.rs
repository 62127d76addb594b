//! OTLP over gRPC. A call is taken like any other body, so the same limits hold: tonic's server
//! would decode it before they could be applied.

use std::future::ready;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, Full};
use prost::Message;
use tonic::Status;

use super::{admit, otlp_http};
use crate::config::AccessRole;
use crate::server::http::admission::{Effort, GRPC_PREFIX_BYTES};
use crate::server::http::auth::Authenticator;
use crate::server::http::encoding;
use crate::server::http::error::ApiError;
use crate::server::shared::Monitor;
use crate::telemetry::Malformed;
use crate::telemetry::otlp::{Encoding, LogOptions, Signal};

pub fn routes(monitor: &Arc<Monitor>, auth: &Arc<Authenticator>) -> Router {
    let export = |signal| post(move |State(monitor), headers, body| export(monitor, headers, body, signal));
    let routes = Router::new()
        .route("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", export(Signal::Metrics))
        .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", export(Signal::Traces))
        .route(
            "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
            export(Signal::Logs(LogOptions::default())),
        );
    auth.protect(routes, Some(AccessRole::Ingest), &monitor.rejections, error_response)
        .with_state(Arc::clone(monitor))
        .fallback(async || Status::unimplemented("only metrics, traces and logs are taken").into_http::<Body>())
}

async fn export(monitor: Arc<Monitor>, headers: HeaderMap, body: Body, signal: Signal) -> Response {
    let admitted = admit(&monitor, headers, body, unframe, Effort::Unknown, move |monitor, _, message| {
        otlp_http::ingest(monitor, message, Encoding::Protobuf, signal)
    });
    let message = match admitted.await {
        Ok(stats) => otlp_http::protobuf_reply(&stats).encode_to_vec(),
        Err(error) => return error_response(error),
    };
    let frame = Bytes::from([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat());
    let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from(0))]);
    ([(CONTENT_TYPE, "application/grpc")], Body::new(Full::new(frame).with_trailers(ready(Some(Ok(trailers))))))
        .into_response()
}

/// A message follows a flag for compression and its length.
fn unframe<'a>(headers: &HeaderMap, frame: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], ApiError> {
    let whole = frame.split_first_chunk().filter(|([_, length @ ..], rest): &(&[u8; GRPC_PREFIX_BYTES], _)| {
        u32::from_be_bytes(*length) as usize == <[u8]>::len(rest)
    });
    match (whole, encoding::header(headers, HeaderName::from_static("grpc-encoding")).as_str()) {
        (Some(([0, ..], message)), _) => Ok(message),
        (Some((_, compressed)), "gzip") => encoding::read_capped(MultiGzDecoder::new(compressed), buffer),
        (Some(_), other) => {
            Err(ApiError::unsupported(format!("the compression {other:?} is not supported; use gzip or none")))
        }
        (None, _) => Err(Malformed("the body is not one gRPC message".into()).into()),
    }
}

fn error_response(error: ApiError) -> Response {
    ([("grpc-accept-encoding", "gzip,identity")], Status::new(error.grpc_code(), error.message).into_http::<Body>())
        .into_response()
}
