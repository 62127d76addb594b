//! The signals that a command which keeps running listens for.

pub enum SignalAction {
    Stop,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no SIGHUP"))]
    Reload,
}

#[cfg(unix)]
pub struct OsSignals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl OsSignals {
    pub fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) -> SignalAction {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => SignalAction::Stop,
            _ = terminate.recv() => SignalAction::Stop,
            _ = hangup.recv() => SignalAction::Reload,
        }
    }
}

#[cfg(windows)]
pub struct OsSignals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl OsSignals {
    pub fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) -> SignalAction {
        self.0.recv().await;
        SignalAction::Stop
    }
}
