//! Serves `/metrics` and `/health`: one request on each connection, bounded in size and in time.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use crate::listener::Listener;
use crate::metrics;
use crate::network::Plant;
use crate::part::Part;
use crate::sys::{self, Latch};

const REQUEST_LEN_MAX: usize = 16 << 10;
const HEADERS_MAX: usize = 100;
const TIME_MAX: Duration = Duration::from_secs(5);
const PLAIN: &str = "text/plain; charset=utf-8";

pub fn serve(listener: Listener, part: &Part, finished: &Latch, plant: &Plant) {
    // A client that has gone needs no answer.
    listener.serve(part, finished, |socket, _| _ = answer(socket, finished, plant));
}

/// The method and the path, unless it is no request.
fn request(mut socket: &TcpStream, finished: &Latch) -> io::Result<Option<(String, String)>> {
    let (mut bytes, mut len, start) = (vec![0; REQUEST_LEN_MAX], 0, Instant::now());
    while len < bytes.len() && finished.readable(&[socket.as_fd()], TIME_MAX.saturating_sub(start.elapsed())) {
        match socket.read(&mut bytes[len..]) {
            Ok(0) => break,
            Err(error) if sys::is_transient(&error) => {}
            count => len += count?,
        }
        let mut headers = [httparse::EMPTY_HEADER; HEADERS_MAX];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..len]) {
            Ok(httparse::Status::Partial) => {}
            Ok(_) => return Ok(request.method.zip(request.path).map(|(method, path)| (method.into(), path.into()))),
            Err(_) => break,
        }
    }
    Ok(None)
}

fn answer(mut socket: TcpStream, finished: &Latch, plant: &Plant) -> io::Result<()> {
    let request = request(&socket, finished)?;
    let request = request.as_ref().map(|(method, path)| (method.as_str(), path.split('?').next().unwrap_or_default()));
    let (status, content_type, body) = match request {
        Some(("GET" | "HEAD", "/metrics")) => {
            ("200 OK", "text/plain; version=0.0.4; charset=utf-8", metrics::page(plant))
        }
        Some(("GET" | "HEAD", "/health")) => match metrics::troubles(plant) {
            none if none.is_empty() => ("200 OK", PLAIN, "ok\n".to_owned()),
            troubles => ("503 Service Unavailable", PLAIN, troubles),
        },
        Some((_, "/metrics" | "/health")) => ("405 Method Not Allowed", PLAIN, "use GET\n".to_owned()),
        Some(_) => ("404 Not Found", PLAIN, "the paths are /metrics and /health\n".to_owned()),
        None => ("400 Bad Request", PLAIN, "this is not a whole request, or is too long\n".to_owned()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
        body.len()
    );
    socket.set_nonblocking(false)?;
    socket.set_write_timeout(Some(TIME_MAX))?;
    socket.write_all((head + if matches!(request, Some(("HEAD", _))) { "" } else { &body }).as_bytes())
}
