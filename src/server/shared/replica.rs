//! What a replica tells its peers.

use serde::{Deserialize, Serialize};

use crate::engine::Silences;
use crate::notify::PagerState;

/// The body of `GET /api/v1/replica`.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ReplicaState {
    /// New at each start. A replica knows its own address by it.
    pub process: String,
    pub silences: Silences,
    pub pages: PagerState,
}

pub struct PeerReport {
    /// Its address, without secrets.
    pub name: String,
    /// Or why it can't be reached.
    pub state: Result<ReplicaState, String>,
}
