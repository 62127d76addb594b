//! Logs in JSON, turned into protobuf record by record. A body may hold anything, so it is skipped, and never quoted.

use std::collections::BTreeMap;
use std::iter::once;

use prost::encoding::bytes::encode;
use prost_reflect::MessageDescriptor;
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::value::{RawValue, to_raw_value};

use super::{descriptor, reflected};
use crate::telemetry::Malformed;

/// No field has the number 0, so a record that ends with this is read as damaged.
const DAMAGE: u8 = 0;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow, alias = "resourceLogs")]
    resource_logs: Option<Vec<Resource<'a>>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(alias = "scopeLogs")]
    scope_logs: Option<Vec<Scope<'a>>>,
}

#[derive(Deserialize)]
struct Scope<'a> {
    #[serde(borrow)]
    scope: Option<&'a RawValue>,
    #[serde(alias = "logRecords")]
    log_records: Option<Vec<&'a RawValue>>,
}

/// Of each scope it reads `most` records, and adds the rest to `unread`.
pub fn as_protobuf(body: &[u8], most: usize, unread: &mut u64) -> Result<Vec<u8>, Malformed> {
    let text = simdutf8::basic::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Into::into);
    let request: Request<'_> = serde_json::from_str(&text).map_err(|error| match error.is_data() {
        true => Malformed(format!("this is no request of logs, at line {} column {}", error.line(), error.column())),
        false => Malformed::because(error),
    })?;
    let [of_resource, of_scope, of_record] = [
        descriptor("resource.v1.Resource")?,
        descriptor("common.v1.InstrumentationScope")?,
        descriptor("logs.v1.LogRecord")?,
    ];
    let mut all = Vec::new();
    for Resource { resource, scope_logs } in request.resource_logs.into_iter().flatten() {
        let mut resource = beginning_with(resource, &of_resource)?;
        for Scope { scope, log_records } in scope_logs.into_iter().flatten() {
            let (mut scope, records) = (beginning_with(scope, &of_scope)?, log_records.unwrap_or_default());
            *unread += records.len().saturating_sub(most) as u64;
            for json in records.into_iter().take(most) {
                encode(2, &record(json, &of_record), &mut scope);
            }
            encode(2, &scope, &mut resource);
        }
        encode(1, &resource, &mut all);
    }
    Ok(all)
}

fn beginning_with(head: Option<&RawValue>, descriptor: &MessageDescriptor) -> Result<Vec<u8>, Malformed> {
    let mut message = Vec::new();
    if let Some(json) = head {
        let head = reflected(descriptor, json).map_err(|error| Malformed(format!("{}: {error}", descriptor.name())))?;
        encode(1, &head, &mut message);
    }
    Ok(message)
}

fn record(json: &RawValue, descriptor: &MessageDescriptor) -> Vec<u8> {
    let Ok(mut fields) = BTreeMap::<String, &RawValue>::deserialize(json) else { return vec![DAMAGE] };
    fields.remove("body");
    let each = || fields.iter().map(|(name, value)| (name.as_str(), *value));
    reflected(descriptor, MapDeserializer::new(each())).unwrap_or_else(|_| {
        // What can be read of it says which groups have lost it.
        let read = |name: &str, value: &RawValue| reflected(descriptor, MapDeserializer::new(once((name, value)))).ok();
        let others = each().filter(|(name, _)| *name != "attributes").filter_map(|(name, value)| read(name, value));
        let attributes = fields.get("attributes").and_then(|it| Vec::<&RawValue>::deserialize(*it).ok());
        let attributes =
            attributes.into_iter().flatten().filter_map(|it| read("attributes", &to_raw_value(&[it]).ok()?));
        others.chain(attributes).flatten().chain([DAMAGE]).collect()
    })
}
