//! vmagent's stream aggregation, which stores no samples either, and a receiver for its sums.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::json;

use crate::formats;
use crate::servers::{self, Server};
use crate::workload::{self, NAME, Totals, Workload};

const INTERVAL: Duration = Duration::from_secs(30);

/// By requirement and `le`.
type Increases = BTreeMap<(String, String), f64>;

pub struct Aggregator {
    pub server: Server,
    received: Arc<Mutex<Increases>>,
    _receiver: tokio::runtime::Runtime,
}

impl Aggregator {
    pub fn start(program: &Path) -> Result<Self> {
        let received = Arc::new(Mutex::new(Increases::new()));
        let sums = Arc::clone(&received);
        let receive = async move |body: Bytes| {
            let Ok(series) = formats::read_request(&body) else { return StatusCode::BAD_REQUEST };
            let mut sums = sums.lock().expect("no receiver panics");
            for series in series {
                *sums.entry((series.label("requirement"), series.label("le"))).or_default() += series.value();
            }
            StatusCode::NO_CONTENT
        };
        let (_receiver, address) = servers::mock(axum::Router::new().route("/", post(receive)))?;
        let rule = json!({
            "match": format!("{NAME}_bucket"),
            "interval": format!("{}s", INTERVAL.as_secs()),
            "by": ["requirement", "le"],
            "outputs": ["increase"],
            // Otherwise it discards its first interval.
            "flush_on_shutdown": true,
        });
        let server = Server::vmagent(program, &json!([rule]).to_string(), &format!("http://{address}/"))?;
        Ok(Self { server, received, _receiver })
    }

    /// Waits for its last interval, and checks the increase of every bucket.
    pub fn verify(&self, workload: Workload) -> Result<()> {
        let mut wanted = Increases::new();
        for (number, buckets) in workload.increases().into_iter().enumerate() {
            let totals = Totals { buckets, sum_millis: 0 };
            let keys = formats::edges().map(|le| (workload::key(number), le));
            wanted.extend(keys.zip(formats::values(&totals)));
        }
        let began = Instant::now();
        loop {
            sleep(Duration::from_secs(1));
            let received = self.received.lock().expect("no receiver panics");
            let Some((key, count)) = wanted.iter().find(|(key, count)| received.get(key) != Some(count)) else {
                return Ok(());
            };
            ensure!(
                began.elapsed() < INTERVAL * 2,
                "{key:?} rose by {count}, and vmagent says {:?}",
                received.get(key)
            );
        }
    }
}
