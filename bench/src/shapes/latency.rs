//! A TCP proxy on loopback that adds latency. It goes on reading while data waits, so it does not limit throughput.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// Room for far more than loopback carries during the delay, yet a slow reader still holds its writer back.
const CHUNKS_IN_FLIGHT: usize = 2048;
const CHUNK_BYTES: usize = 64 << 10;

/// Accepts connections until it is dropped.
pub struct Proxy {
    pub port: u16,
    alive: Option<Arc<()>>,
}

impl Proxy {
    pub fn start(server_port: u16, round_trip: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let alive = Arc::new(());
        let owner = Arc::downgrade(&alive);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| owner.strong_count() > 0) {
                thread::spawn(move || serve(&client, server_port, round_trip));
            }
        });
        Ok(Self { port, alive: Some(alive) })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.alive = None;
        // Wakes the listener, so that it notices.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn serve(client: &TcpStream, server_port: u16, round_trip: Duration) -> io::Result<()> {
    // TCP's handshake costs one round trip.
    thread::sleep(round_trip);
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| forward(client, &server, round_trip / 2));
        forward(&server, client, round_trip / 2);
    });
    Ok(())
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, delay: Duration) {
    let (sender, in_flight) = mpsc::sync_channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
    thread::scope(|scope| {
        scope.spawn(move || {
            for (due, chunk) in in_flight {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                if to.write_all(&chunk).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Write);
        });
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
        drop(sender);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_the_end_of_input_pass_both_ways() -> io::Result<()> {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Proxy::start(server.local_addr()?.port(), Duration::from_millis(2))?;
        let echo = thread::spawn(move || {
            let (mut connection, _) = server.accept()?;
            let mut request = Vec::new();
            connection.read_to_end(&mut request)?;
            connection.write_all(&request)
        });
        let request: Vec<u8> = (0..300_000_u32).flat_map(u32::to_le_bytes).collect();

        let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, proxy.port))?;
        client.set_read_timeout(Some(Duration::from_secs(60)))?;
        client.write_all(&request)?;
        client.shutdown(Shutdown::Write)?;
        let mut reply = Vec::new();
        client.read_to_end(&mut reply)?;

        assert!(reply == request);
        echo.join().unwrap()
    }
}
