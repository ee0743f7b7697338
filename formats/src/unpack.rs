//! Takes gzip and zstd off a stream, whatever is inside, and on request a text encoding.
//!
//! Nothing is read before the first call, and then no more than it takes to tell, so a slow pipe is not kept waiting.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

pub(crate) type Stream = Box<dyn Read + Send>;

const MAGIC_LEN: usize = 4;
const BUFFER_BYTES: usize = 64 << 10;
/// A file is sometimes packed twice, by a server and by its user. A stream that unpacks to itself must still end.
const LAYERS_MAX: usize = 4;
/// What `zstd --long=31` writes. The decoder allocates only as much as a frame asks for.
const ZSTD_WINDOW_LOG_MAX: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone, Copy, Debug)]
enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which `pzstd` starts.
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => Some(Self::Zstd),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }
}

pub(crate) struct Unpacked {
    stream: Stream,
    is_open: bool,
    /// The outermost compression.
    codec: Option<Codec>,
    /// How many of the input's own bytes the outermost wrapping has taken.
    taken: Option<Arc<AtomicU64>>,
}

impl Unpacked {
    pub fn new(stream: Stream) -> Self {
        Self { stream, is_open: false, codec: None, taken: None }
    }

    /// How far into the packed input the decoder is, or `None` if the input is plain.
    pub fn packed_offset(&self) -> Option<u64> {
        self.taken.as_ref().map(|taken| taken.load(Ordering::Relaxed))
    }

    /// The cause of a failed read, for a message.
    pub fn explain(&self, error: &io::Error) -> String {
        match self.codec {
            Some(codec) if error.kind() == ErrorKind::UnexpectedEof => {
                format!("the {} stream is cut short", codec.name())
            }
            Some(codec) if error.raw_os_error().is_none() => {
                format!("the {} stream is damaged here or earlier ({error})", codec.name())
            }
            _ => format!("cannot read it: {error}"),
        }
    }

    /// Turns the bytes that were read ahead, and the rest, from this encoding into UTF-8.
    pub fn transcode(&mut self, read_ahead: Vec<u8>, is_all: bool, encoding: &'static Encoding) {
        self.put_back(read_ahead, is_all);
        let encoded = self.take_stream();
        self.stream = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(encoded));
    }

    fn put_back(&mut self, head: Vec<u8>, is_all: bool) {
        let rest = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        // A terminal would wait for more after its end.
        self.stream = if is_all { Box::new(Cursor::new(head)) } else { Box::new(Cursor::new(head).chain(rest)) };
    }

    fn take_stream(&mut self) -> Counted {
        let inner = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        let counted = Counted { inner: BufReader::with_capacity(BUFFER_BYTES, inner), taken: Arc::default() };
        self.taken.get_or_insert_with(|| Arc::clone(&counted.taken));
        counted
    }

    fn open(&mut self) -> io::Result<()> {
        for layer in 0.. {
            let mut head = Vec::new();
            let read = self.stream.by_ref().take(MAGIC_LEN as u64).read_to_end(&mut head);
            let (codec, is_all) = (Codec::of(&head), head.len() < MAGIC_LEN);
            self.put_back(head, is_all);
            read?;
            let Some(codec) = codec else { break };
            if layer == LAYERS_MAX {
                return Err(io::Error::other(format!("it is compressed more than the limit of {LAYERS_MAX} times")));
            }
            let packed = self.take_stream();
            self.codec.get_or_insert(codec);
            self.stream = match codec {
                Codec::Gzip => Box::new(Members(Some(GzDecoder::new(packed)))),
                Codec::Zstd => {
                    let mut decoder = zstd::Decoder::with_buffer(packed)?;
                    decoder.window_log_max(ZSTD_WINDOW_LOG_MAX)?;
                    Box::new(decoder)
                }
            };
        }
        Ok(())
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.is_open, true) {
            self.open()?;
        }
        self.stream.read(buffer)
    }
}

struct Counted {
    inner: BufReader<Stream>,
    taken: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Counted {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.taken.fetch_add(count as u64, Ordering::Relaxed);
        self.inner.consume(count);
    }
}

/// One gzip member after another. Unlike the library's own, it passes the zeros that fill a last block, as `gzip` does.
struct Members(Option<GzDecoder<Counted>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}
