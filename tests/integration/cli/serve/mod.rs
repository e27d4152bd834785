//! `millpond serve`, on a port of loopback that the system picks.

mod connection;
mod driver;
mod guards;
mod load;
#[cfg(all(unix, feature = "sqlite"))]
mod model;
mod programs;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStderr};

use postgres::{Client, Config, NoTls};

use super::Scratch;

const ACCOUNTS: &str = "
    CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);
    CREATE TABLE total AS SELECT SUM(cents) AS cents FROM accounts;
    INSERT INTO accounts VALUES (1, 10), (2, 20);
";

struct Server {
    child: Child,
    address: SocketAddr,
    metrics: SocketAddr,
    scratch: Scratch,
    _stderr: BufReader<ChildStderr>,
}

impl Server {
    fn start(script: &str) -> Self {
        Self::start_in(Scratch::with(&[("script.sql", script)]), "")
    }

    fn start_in(scratch: Scratch, flags: &str) -> Self {
        let (child, address, metrics, stderr) = Self::spawn(&scratch, flags);
        Self { child, address, metrics, scratch, _stderr: stderr }
    }

    /// Kills it, and starts another in its place.
    #[cfg(all(unix, feature = "sqlite"))]
    fn restart(&mut self, flags: &str) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        (self.child, self.address, self.metrics, self._stderr) = Self::spawn(&self.scratch, flags);
    }

    fn spawn(scratch: &Scratch, flags: &str) -> (Child, SocketAddr, SocketAddr, BufReader<ChildStderr>) {
        let mut child =
            scratch.spawn(&format!("serve script.sql --workers 2 --listen 127.0.0.1:0 --metrics 127.0.0.1:0 {flags}"));
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut address_after = |prefix: &str| {
            let line = (&mut stderr).lines().map(Result::unwrap).find(|line| !line.starts_with("warning")).unwrap();
            let address = line.strip_prefix(prefix).unwrap_or_else(|| panic!("{line}"));
            address.trim_end_matches("/metrics").parse().unwrap()
        };
        let metrics = address_after("metrics on http://");
        let address = address_after("listening on ");
        (child, address, metrics, stderr)
    }

    fn config(&self) -> Config {
        let mut config = Config::new();
        config.hostaddr(self.address.ip()).port(self.address.port()).user("tester");
        config
    }

    fn connect(&self) -> Client {
        self.config().connect(NoTls).unwrap()
    }

    /// A connection for messages that no driver would send, or for replies that are never read.
    fn connect_raw(&self) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).unwrap();
        send(&mut socket, b"", b"\0\x03\0\0user\0tester\0\0");
        receive_until(&mut socket, b'Z');
        socket
    }

    fn metric(&self, name: &str) -> f64 {
        let mut socket = TcpStream::connect(self.metrics).unwrap();
        let mut response = String::new();
        socket.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        let value = response.lines().find_map(|line| line.strip_prefix(&format!("millpond_{name} ")));
        value.unwrap_or_else(|| panic!("{response}")).parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn send(socket: &mut TcpStream, tag: &[u8], body: &[u8]) {
    socket.write_all(&[tag, &(body.len() as u32 + 4).to_be_bytes(), body].concat()).unwrap();
}

/// The body of the next message that has this tag.
fn receive_until(socket: &mut TcpStream, tag: u8) -> String {
    loop {
        let mut header = [0; 5];
        socket.read_exact(&mut header).unwrap();
        let mut body = vec![0; u32::from_be_bytes(header[1..].try_into().unwrap()) as usize - 4];
        socket.read_exact(&mut body).unwrap();
        if header[0] == tag {
            return String::from_utf8_lossy(&body).into_owned();
        }
    }
}

#[track_caller]
fn code<T>(result: Result<T, postgres::Error>) -> String {
    let error = result.err().expect("the statement should fail");
    error.code().unwrap_or_else(|| panic!("{error:?}")).code().to_owned()
}

fn total(client: &mut Client) -> i64 {
    client.query_one("SELECT cents FROM total", &[]).unwrap().get(0)
}
