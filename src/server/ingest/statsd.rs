//! StatsD over UDP. One task only empties the socket, so that it goes on while the other waits for the engine.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::UdpSocket;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::config::Statsd;
use crate::server::shared::Monitor;
use crate::telemetry::Protocol;
use crate::telemetry::statsd::{self, Decoder};
use crate::text::printable;
use crate::{clock, lock};

/// Datagrams are gathered for this long, and then take the engine's lock together.
const GATHERING: Duration = Duration::from_millis(100);
const MAX_WAITING_BYTES: usize = 16 << 20;
/// Linux gives no more than `net.core.rmem_max`.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

pub struct StatsdListener {
    socket: UdpSocket,
    address: SocketAddr,
}

#[derive(Default)]
struct Inbox {
    waiting: Mutex<Waiting>,
    has_lines: Notify,
}

#[derive(Default)]
struct Waiting {
    lines: Vec<u8>,
    /// How many datagrams have found no room, in all.
    dropped: u64,
}

impl StatsdListener {
    pub async fn bind(Statsd { listen, allow_anonymous }: &Statsd) -> Result<Self> {
        let failure = || format!("can't listen on {listen}, which `statsd.listen` names");
        let addresses: Vec<_> = tokio::net::lookup_host(listen).await.with_context(failure)?.collect();
        ensure!(
            *allow_anonymous || addresses.iter().all(|address| address.ip().to_canonical().is_loopback()),
            "{listen} is not loopback and StatsD has no tokens, so anybody could send to it; set `statsd.allow_anonymous` if the network keeps strangers out"
        );
        let socket = UdpSocket::bind(&addresses[..]).await.with_context(failure)?;
        let _keeps_the_default = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES);
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn spawn(self, monitor: &Arc<Monitor>, tasks: &mut JoinSet<()>) {
        tracing::info!(statsd = %self.address, "taking StatsD");
        let socket = Arc::new(self.socket);
        let inbox = Arc::new(Inbox::default());
        tasks.spawn(receive(Arc::clone(&socket), Arc::clone(&inbox)));
        tasks.spawn(ingest(socket, inbox, Arc::clone(monitor)));
    }
}

async fn receive(socket: Arc<UdpSocket>, inbox: Arc<Inbox>) {
    let mut datagram = vec![0; usize::from(u16::MAX)];
    loop {
        let Ok(length) = socket.recv(&mut datagram).await else {
            tokio::time::sleep(GATHERING).await;
            continue;
        };
        let mut waiting = lock(&inbox.waiting);
        if waiting.lines.is_empty() {
            inbox.has_lines.notify_one();
        }
        if waiting.lines.len() + length < MAX_WAITING_BYTES {
            waiting.lines.extend_from_slice(&datagram[..length]);
            waiting.lines.push(b'\n');
        } else {
            waiting.dropped += 1;
        }
    }
}

async fn ingest(socket: Arc<UdpSocket>, inbox: Arc<Inbox>, monitor: Arc<Monitor>) {
    let mut decoder = Decoder::default();
    let mut dropped = 0;
    loop {
        inbox.has_lines.notified().await;
        tokio::time::sleep(GATHERING).await;
        let (lines, without_room) = {
            let mut waiting = lock(&inbox.waiting);
            (std::mem::take(&mut waiting.lines), waiting.dropped)
        };
        let told = decoder.refusals.len();
        tokio::task::block_in_place(|| {
            let mut dropped_before = dropped;
            dropped = dropped.max(without_room + dropped_by_kernel(&socket).unwrap_or_default());
            for chunk in statsd::chunks(&lines) {
                let mut batch = monitor.admission.empty_batch(Protocol::Statsd);
                decoder.decode(chunk, clock::now(), &mut batch);
                batch.follows_loss = std::mem::replace(&mut dropped_before, dropped) < dropped;
                monitor.ingest(&batch);
                monitor.admission.recycle_batch(batch);
            }
        });
        for (why, name) in &decoder.refusals[told..] {
            tracing::warn!(
                name = printable(name),
                "a StatsD line was not used: {why}. Others like it are only counted"
            );
        }
        monitor.note_statsd(decoder.counts, dropped);
    }
}

/// How many datagrams have found the socket's buffer full.
#[cfg(target_os = "linux")]
fn dropped_by_kernel(socket: &UdpSocket) -> Option<u64> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;

    const INODE_COLUMN: usize = 9;
    let inode = std::fs::metadata(format!("/proc/self/fd/{}", socket.as_raw_fd())).ok()?.ino().to_string();
    let table = if socket.local_addr().ok()?.is_ipv4() { "/proc/self/net/udp" } else { "/proc/self/net/udp6" };
    let table = std::fs::read_to_string(table).ok()?;
    let own = table.lines().find(|row| row.split_whitespace().nth(INODE_COLUMN) == Some(&inode))?;
    own.split_whitespace().last()?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
fn dropped_by_kernel(_: &UdpSocket) -> Option<u64> {
    None
}
