//! Parses what a NATS broker says.

pub const NOT_NATS: &str = "it does not speak NATS";
const LINE_LEN_MAX: usize = 64 << 10;
/// The most that a broker can be set to allow.
const PAYLOAD_LEN_MAX: usize = 64 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub subject: &'a str,
    /// Empty if there is none.
    pub reply: &'a str,
    /// The broker's own messages have one.
    pub status: Option<u16>,
    pub payload: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Message(Message<'a>),
    Info(&'a str),
    Error(&'a str),
    Ping,
    Pong,
    Ok,
}

/// The first frame and its length, if it is whole.
pub fn parse(bytes: &[u8]) -> Result<Option<(Frame<'_>, usize)>, &'static str> {
    let Some(end) = memchr::memchr(b'\n', bytes) else {
        return if bytes.len() > LINE_LEN_MAX { Err(NOT_NATS) } else { Ok(None) };
    };
    let line = bytes[..end].trim_ascii_end();
    let (verb, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    let frame = match verb {
        b"MSG" | b"HMSG" => {
            let found = message(rest, verb == b"HMSG", &bytes[end + 1..]).ok_or(NOT_NATS)?;
            return Ok(found.map(|(message, len)| (Frame::Message(message), end + 1 + len)));
        }
        b"INFO" => Frame::Info(text(rest)),
        b"-ERR" => Frame::Error(text(rest)),
        b"PING" => Frame::Ping,
        b"PONG" => Frame::Pong,
        b"+OK" => Frame::Ok,
        _ => return Err(NOT_NATS),
    };
    Ok(Some((frame, end + 1)))
}

/// A publisher may put any bytes in a subject, and that must not cost the connection.
fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes.trim_ascii()).unwrap_or("?")
}

/// The words are a subject, a subscription, perhaps a subject to reply to, and lengths. `None` means that they are not.
fn message<'a>(words: &'a [u8], has_headers: bool, body: &'a [u8]) -> Option<Option<(Message<'a>, usize)>> {
    let mut words = words.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(text);
    let len = words.next_back()?.parse().ok().filter(|&len: &usize| len <= PAYLOAD_LEN_MAX)?;
    let headers_len = if has_headers { words.next_back()?.parse().ok().filter(|&it| it <= len)? } else { 0 };
    let (subject, _, reply) = (words.next()?, words.next()?, words.next().unwrap_or(""));
    let Some(ending) = body.get(len..len + 2) else { return Some(None) };
    let (headers, payload) = body[..len].split_at(headers_len);
    let status = headers.strip_prefix(b"NATS/1.0 ").and_then(|rest| text(rest.get(..3)?).parse().ok());
    (ending == b"\r\n").then_some(Some((Message { subject, reply, status, payload }, len + 2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_given_once_it_is_whole() {
        let message = |subject, reply, status, payload| Frame::Message(Message { subject, reply, status, payload });
        for (text, frame) in [
            ("MSG a.b 1 4\r\n\r\n\r\n\r\n", message("a.b", "", None, b"\r\n\r\n")),
            ("HMSG a 1 back 12 14\r\nNATS/1.0\r\n\r\n{}\r\n", message("a", "back", None, b"{}")),
            ("HMSG a 1  16 16\r\nNATS/1.0 503\r\n\r\n\r\n", message("a", "", Some(503), b"")),
            ("-ERR 'Slow Consumer'\r\n", Frame::Error("'Slow Consumer'")),
        ] {
            (0..text.len()).for_each(|len| assert_eq!(parse(&text.as_bytes()[..len]), Ok(None), "{text}"));
            assert_eq!(parse(format!("{text}PING\r\n").as_bytes()), Ok(Some((frame, text.len()))));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let long = "x".repeat(LINE_LEN_MAX + 1);
        for text in
            ["HTTP/1.1 400\r\n", "MSG a 9\r\n", "MSG a 1 1\r\nabc", "HMSG a 1 3 2\r\n", "MSG a 1 99999999\r\n", &long]
        {
            assert_eq!(parse(text.as_bytes()), Err(NOT_NATS));
        }
    }
}
