//! Tokens, TLS, web pages and secrets.

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use reqwest::Method;

use crate::support::*;

fn workspace() -> Workspace {
    Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""))
}

#[test]
fn each_token_opens_its_own_role_and_the_admins_all() {
    let workspace = workspace();
    workspace
        .write("homeostat.yml", "auth: {read_token_file: read}")
        .write("read", "\u{feff}old\r\nreader\r\n")
        .write("admin", "boss\n");
    let monitor = workspace.start("HOMEOSTAT_INGEST_TOKEN=sender HOMEOSTAT_ADMIN_TOKEN_FILE=admin");
    let calls = [
        (Method::PUT, "/metrics/job/a"),
        (Method::GET, "/api/v1/status"),
        (Method::GET, "/metrics"),
        (Method::GET, "/api/v1/silences"),
        (Method::DELETE, "/api/v1/silences/1"),
        (Method::GET, "/healthz"),
    ];
    let answers = |token: &str| {
        calls.clone().map(|(method, path)| {
            let [bearer, basic] = [
                monitor.request(method.clone(), path).bearer_auth(token),
                monitor.request(method, path).basic_auth("any", Some(token)),
            ]
            .map(|it| it.send().unwrap().status());
            assert_eq!(bearer, basic);
            bearer.as_u16()
        })
    };
    assert_eq!(answers("sender"), [200, 403, 403, 403, 403, 200]);
    assert_eq!([answers("reader"), answers("old")], [[403, 200, 200, 200, 403, 200]; 2]);
    assert_eq!(answers("boss"), [200, 200, 200, 200, 404, 200]);
    assert_eq!([answers(""), answers("bos")], [[401, 401, 401, 401, 401, 200]; 2]);
    assert_eq!(
        monitor.post("/api/v1/silences", "application/json").bearer_auth("reader").send().unwrap().status(),
        403
    );

    let status = |variable| monitor.workspace.run(&format!("{variable} status --url {}", monitor.url));
    assert!(status("HOMEOSTAT_TOKEN=reader").code == 0 && status("").stderr.contains("set HOMEOSTAT_TOKEN"));
    monitor.workspace.write("read", "reader");
    eventually(|| (status("HOMEOSTAT_TOKEN=old").code == 2).then_some(()));

    let exported = |token: &str| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut call = tonic::Request::new(request([gauge("load", 1)], homeostat::clock::now()));
            call.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
            MetricsServiceClient::connect(monitor.grpc_url.clone())
                .await
                .unwrap()
                .export(call)
                .await
                .map_or_else(|status| status.code(), |_| tonic::Code::Ok)
        })
    };
    assert_eq!(
        ["sender", "reader", "x"].map(exported),
        [tonic::Code::Ok, tonic::Code::PermissionDenied, tonic::Code::Unauthenticated]
    );
}

#[test]
fn an_empty_or_missing_token_stops_start_up() {
    let workspace = workspace();
    workspace.write("blank", "\n");
    for (variable, why) in [
        ("HOMEOSTAT_READ_TOKEN=", "is empty"),
        ("HOMEOSTAT_READ_TOKEN_FILE=blank", "is empty"),
        ("HOMEOSTAT_READ_TOKEN_FILE=absent", "can't read the file in `HOMEOSTAT_READ_TOKEN_FILE`"),
    ] {
        let refused = workspace.run(&format!("{variable} run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0"));
        assert!(refused.code == 2 && refused.stderr.contains(why), "{}", refused.stderr);
    }
}

#[test]
fn a_web_page_can_neither_post_nor_read() {
    let workspace = workspace();
    workspace.write("homeostat.yml", "external_url: https://monitor.example\nallowed_hosts: [host.docker.internal]");
    let monitor = workspace.start("");
    let answers = |header: &str, value: &str| {
        let [post, get] = [(Method::POST, "/metrics/job/a"), (Method::GET, "/api/v1/status")]
            .map(|(method, path)| monitor.request(method, path).header(header, value).send().unwrap().status());
        assert_eq!(post, get);
        post.as_u16()
    };
    assert_eq!(
        ["evil.example", "localhost.evil.example:4318", "127.0.0.1.evil.example"].map(|host| answers("host", host)),
        [403; 3]
    );
    assert_eq!(
        ["LOCALHOST:1", "[::1]:4318", "monitor.example", "host.docker.internal:4318"].map(|host| answers("host", host)),
        [200; 4]
    );
    assert_eq!(
        ["https://evil.example", "null", "http://127.0.0.1:1", "http://localhost:3000"]
            .map(|origin| answers("origin", origin)),
        [403; 4]
    );
    assert_eq!([answers("origin", &monitor.url), answers("origin", "https://monitor.example")], [200; 2]);
    assert_eq!(monitor.own("homeostat_refused_requests_total{reason=\"forbidden\"}"), 14.0);
}

#[test]
fn both_listeners_speak_tls_and_the_commands_find_their_way_in() {
    let workspace = workspace();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    workspace
        .write("cert.pem", made.cert.pem())
        .write("key.pem", made.signing_key.serialize_pem())
        .write("token", "boss");
    workspace.write("homeostat.yml", "tls: {cert_file: cert.pem, key_file: key.pem}\nauth: {admin_token_file: token}");
    let monitor = workspace.start("");
    assert!(monitor.request(Method::GET, "/healthz").send().is_err());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let tls = tonic::transport::ClientTlsConfig::new()
            .ca_certificate(tonic::transport::Certificate::from_pem(made.cert.pem()));
        let endpoint = tonic::transport::Endpoint::from_shared(monitor.grpc_url.replace("http:", "https:")).unwrap();
        let mut call = tonic::Request::new(request([gauge("load", 42)], homeostat::clock::now()));
        call.metadata_mut().insert("authorization", "Bearer boss".parse().unwrap());
        MetricsServiceClient::new(endpoint.tls_config(tls).unwrap().connect().await.unwrap())
            .export(call)
            .await
            .unwrap();
    });
    let line = format!("status --format json --listen {}", monitor.url.trim_start_matches("http://"));
    eventually(|| {
        (monitor.workspace.run(&line).json()["requirements"][0]["metrics"][0]["value"] == 42.0).then_some(())
    });
}

#[test]
fn no_secret_is_logged_shown_or_saved() {
    let workspace = workspace();
    let refusing = MockServer::judging(|seen, _| (axum::http::StatusCode::NOT_FOUND, seen.path.clone()));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let settings = format!(
        "heartbeat: {{url: 'http://{closed}/SECRET'}}\nreceivers:\n- {}\n- {{name: b, slack: {{url: 'http://{closed}/SECRET'}}}}\n- {{name: c, alertmanager: {{urls: ['http://u:SECRET@{closed}/?SECRET']}}}}",
        refusing.as_webhook("a", "")
    );
    workspace.write("homeostat.yml", settings);
    let monitor = workspace.start(&format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT=http://{closed}/SECRET OTEL_METRIC_EXPORT_INTERVAL=100 --log debug --intents out"
    ));
    monitor.send([gauge("load", 150)]);
    eventually(|| (monitor.status()["problems"].as_array().unwrap().len() == 3).then_some(()));
    let shown = [
        monitor.log(),
        monitor.status().to_string(),
        monitor.get("/metrics").text().unwrap(),
        monitor.workspace.read(&format!("out/runtime/{}", monitor.intent())),
    ]
    .concat();
    assert!(!shown.contains("SECRET"), "{shown}");
}

#[test]
fn a_mistake_in_the_settings_does_not_quote_a_secret() {
    let workspace = workspace();
    for wrong in [
        "receivers: [{name: a, slack: 'https://hooks.example/SECRET'}]",
        "receivers: [{name: a, pagerduty: SECRET}]",
        "receivers: [{name: a, slack: {url: 'hooks.example/SECRET'}}]",
        "receivers: [{name: a, slack: {url:https://hooks.example/SECRET}}]",
        "receivers: [{name: a, pagerduty: {routing_key SECRET}}]",
        "receivers: [{name: a, alertmanager: {urls: 'http://u:SECRET@host'}}]",
        "receivers: [{name: a, slack: {url: 'https://hooks.example/SECRET}}]",
        "receivers: [{name: a, pagerduty: {SECRET}}]",
        "receivers: [{name: a, levels: [SECRET]}]",
        "auth:\n  SECRET:",
        "heartbeat: https://ping.example/SECRET",
        "external_url: https://u:SECRET@monitor.example",
    ] {
        workspace.write("homeostat.yml", wrong);
        let refused = workspace.run("check");
        assert!(refused.code == 2 && !refused.stderr.contains("SECRET"), "{wrong}: {}", refused.stderr);
    }
    workspace.write("homeostat.yml", "recievers: []");
    assert!(workspace.run("check").stderr.contains("unknown field `recievers`"));
}
