//! A connection on loopback that can be cut, and whose far end can move.

use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const MAX_CONNECTIONS: usize = 2000;

#[derive(Default)]
struct Far {
    address: Option<String>,
    connections: Vec<TcpStream>,
}

pub struct Link {
    pub address: String,
    far: Arc<Mutex<Far>>,
}

impl Link {
    /// It starts cut.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { address: listener.local_addr().unwrap().to_string(), far: Arc::default() };
        let shared = Arc::clone(&link.far);
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().take(MAX_CONNECTIONS) {
                let mut far = shared.lock().unwrap();
                let Some(Ok(other)) = far.address.as_ref().map(TcpStream::connect) else { continue };
                for (from, to) in [(&near, &other), (&other, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                far.connections.push(near);
            }
        });
        link
    }

    pub fn lead_to(&self, address: &str) {
        self.far.lock().unwrap().address = Some(address.trim_start_matches("http://").to_owned());
    }

    pub fn cut(&self) {
        for connection in std::mem::take(&mut *self.far.lock().unwrap()).connections {
            let _already_closed = connection.shutdown(Shutdown::Both);
        }
    }
}
