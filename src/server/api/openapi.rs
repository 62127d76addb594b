//! The OpenAPI document, from the types that the handlers take and return.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::filter::Filter;
use super::silences::{AcknowledgedAlerts, AddedSilence, ClosedAlerts, SilenceList, SilenceRequest};
use super::{gate, groups, history, intents, listing, overview, requirement, series};
use crate::engine::{Readings, SeriesList, Silence};
use crate::server::shared::replica::ReplicaState;
use crate::server::shared::webhook::{WebhookRequest, WebhookResponse};
use crate::server::shared::{Explanation, Status};

type Describe = fn(&mut SchemaGenerator) -> Schema;

/// The method, the path below `/api/v1`, what it does, and what it returns.
const OPERATIONS: [(&str, &str, &str, Describe); 23] = [
    ("get", "/status", "Every verdict", SchemaGenerator::subschema_for::<Status>),
    (
        "get",
        "/overview",
        "Each requirement's most urgent group, with its trend",
        SchemaGenerator::subschema_for::<overview::Overview>,
    ),
    (
        "get",
        "/requirements/{key}",
        "One requirement in full",
        SchemaGenerator::subschema_for::<requirement::RequirementDetail>,
    ),
    ("get", "/groups", "Groups, or open alerts", SchemaGenerator::subschema_for::<groups::GroupList>),
    ("get", "/groups/{key}", "One group in full", SchemaGenerator::subschema_for::<groups::one::GroupDetail>),
    (
        "get",
        "/explain/{key}",
        "How a requirement was understood, and what feeds it",
        SchemaGenerator::subschema_for::<Explanation>,
    ),
    ("get", "/series", "The metrics that are arriving", SchemaGenerator::subschema_for::<SeriesList>),
    ("get", "/series/readings", "What each series of a metric has said", SchemaGenerator::subschema_for::<Readings>),
    (
        "get",
        "/history/{key}",
        "A requirement's values, alerts and deliveries",
        SchemaGenerator::subschema_for::<history::HistoryResponse>,
    ),
    ("get", "/report", "How every metric has fared", SchemaGenerator::subschema_for::<history::ComplianceReport>),
    ("get", "/intents", "Every intent", SchemaGenerator::subschema_for::<intents::IntentList>),
    ("get", "/intents/{id}", "One intent, and where it leads", SchemaGenerator::subschema_for::<intents::IntentDetail>),
    (
        "get",
        "/silences",
        "The silences that are in force or still to come",
        SchemaGenerator::subschema_for::<SilenceList>,
    ),
    ("post", "/silences", "Add a silence", SchemaGenerator::subschema_for::<AddedSilence>),
    ("delete", "/silences/{id}", "End a silence", SchemaGenerator::subschema_for::<Silence>),
    ("post", "/alerts/close", "Retire open alerts", SchemaGenerator::subschema_for::<ClosedAlerts>),
    ("post", "/alerts/ack", "Say who has open alerts", SchemaGenerator::subschema_for::<AcknowledgedAlerts>),
    ("get", "/gate", "Whether a release may go on", SchemaGenerator::subschema_for::<gate::GateAnswer>),
    ("post", "/gate", "The same, asked in a body", SchemaGenerator::subschema_for::<gate::GateAnswer>),
    ("post", "/gate/flagger", "Succeeds if the gate is passed", SchemaGenerator::subschema_for::<gate::GateAnswer>),
    (
        "post",
        "/gate/flagger/rollback",
        "Succeeds if the gate has failed",
        SchemaGenerator::subschema_for::<gate::GateAnswer>,
    ),
    ("get", "/replica", "What a peer needs to know", SchemaGenerator::subschema_for::<ReplicaState>),
    (
        "post",
        "/alertmanager",
        "Turn Alertmanager's alerts into intents",
        SchemaGenerator::subschema_for::<WebhookResponse>,
    ),
];

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = json!({});
    let queries = [
        (schemars::schema_for!(history::TimeRange).to_value(), &["/history/{key}", "/report"][..]),
        (schemars::schema_for!(series::SeriesFilter).to_value(), &["/series", "/series/readings"]),
        (schemars::schema_for!(super::status::Detail).to_value(), &["/status"]),
        (
            schemars::schema_for!(Filter).to_value(),
            &["/status", "/overview", "/groups", "/history/{key}", "/report", "/silences"],
        ),
        (schemars::schema_for!(listing::ListQuery).to_value(), &["/overview", "/groups"]),
        (schemars::schema_for!(groups::GroupsQuery).to_value(), &["/groups"]),
        (schemars::schema_for!(groups::one::NamedGroup).to_value(), &["/groups/{key}", "/history/{key}"]),
        (schemars::schema_for!(history::EventPage).to_value(), &["/history/{key}"]),
        (schemars::schema_for!(requirement::Brevity).to_value(), &["/requirements/{key}"]),
        (schemars::schema_for!(gate::GateRequest).to_value(), &["/gate"]),
    ];
    let content = |schema: Schema| json!({"application/json": {"schema": schema}});
    for (method, path, summary, reply) in OPERATIONS {
        let name = path.split_once('{').map(|(_, name)| name.trim_end_matches('}'));
        let in_path =
            name.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
        let taken = queries.iter().filter(|(_, paths)| method == "get" && paths.contains(&path));
        let fields = taken.filter_map(|(query, _)| query["properties"].as_object());
        let in_query = fields.flatten().map(|(name, it)| json!({"name": name, "in": "query", "description": it["description"], "schema": {"type": "string"}}));
        let status = if (method, path) == ("post", "/silences") { "201" } else { "200" };
        let (role, body): (_, Describe) = match (method, path) {
            (_, "/alertmanager") => ("ingest", SchemaGenerator::subschema_for::<WebhookRequest>),
            (_, "/gate") => ("read", SchemaGenerator::subschema_for::<gate::GateRequest>),
            _ if path.starts_with("/gate/") => ("read", SchemaGenerator::subschema_for::<gate::FlaggerRequest>),
            _ => (if method == "get" { "read" } else { "admin" }, SchemaGenerator::subschema_for::<SilenceRequest>),
        };
        let operation = &mut paths[format!("/api/v1{path}")][method];
        *operation = json!({
            "summary": summary,
            "description": format!("Where tokens are set, it needs the {} token.", role),
            "parameters": in_path.into_iter().chain(in_query).collect::<Vec<_>>(),
            "responses": {
                status: {"description": summary, "content": content(reply(&mut generator))},
                "default": {"description": "Why it is refused", "content": {"text/plain": {"schema": {"type": "string"}}}},
            },
        });
        if method == "post" {
            operation["requestBody"] = json!({"required": true, "content": content(body(&mut generator))});
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Homeostat", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {"schemas": generator.take_definitions(true), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
