//! IEX's TOPS, DEEP and DEEP+: each message as an event of its own type, and those of DEEP+ as `OrderEvent`s too.

mod messages;

use foldhash::HashMap;
use followby_kernel::{ByteOrder, Schema};

use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::Fault;
use crate::feed::book::{Book, Order, Update};
use crate::feed::wire::{MessageType, Messages, at, padded_text};
use crate::order::{OrderWriter, SCALE_E4, order_event_schema};

const NAME: &str = "IEX";
/// The type, a byte of flags, and the time.
const HEADER_LEN: usize = 10;
/// To buy, and to sell.
const SIDES: [u8; 2] = *b"85";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Product {
    Tops,
    Deep,
    DeepPlus,
}

impl Product {
    pub fn of_protocol(id: u16) -> Option<Self> {
        match id {
            0x8002 | 0x8003 => Some(Self::Tops),
            0x8004 => Some(Self::Deep),
            0x8005 => Some(Self::DeepPlus),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tops => "IEX TOPS",
            Self::Deep => "IEX DEEP",
            Self::DeepPlus => "IEX DEEP+",
        }
    }

    pub fn schemas(self) -> Vec<Schema> {
        let absent: &[u8] = match self {
            Self::Tops => b"8EaMRLC",
            Self::Deep => b"QaMRLC",
            Self::DeepPlus => b"Q8XA",
        };
        let types = messages::types();
        let own = types.iter().filter(|ty| !absent.contains(&ty.codes[0])).map(MessageType::schema);
        (self == Self::DeepPlus).then(order_event_schema).into_iter().chain(own).collect()
    }
}

pub(crate) struct Iex {
    messages: Messages,
    writer: OrderWriter,
    /// By symbol.
    books: HashMap<[u8; 8], Book>,
}

impl Iex {
    pub fn new(catalog: &Catalog) -> Result<Self, Fault> {
        Ok(Self {
            messages: Messages::new(catalog, NAME, &messages::types(), ByteOrder::Little)?,
            writer: OrderWriter::new(catalog, NAME, SCALE_E4)?.with_short_text(),
            books: HashMap::default(),
        })
    }

    pub fn supplies(&self, ty: usize) -> bool {
        self.writer.supplies(ty) || self.messages.supplies(ty)
    }

    /// IEX may lengthen a message, or add a type, without notice.
    pub fn message(&mut self, product: Product, message: &[u8], chunk: &mut Chunk) -> Result<(), String> {
        let Some(&code) = message.first() else { return Ok(()) };
        let (shown, len) = (code.escape_ascii(), self.messages.len_of(code).unwrap_or(HEADER_LEN));
        if !code.is_ascii_alphanumeric() {
            return Err(format!("`{shown}` is not a type of {NAME} message"));
        }
        if message.len() < len {
            return Err(format!("a message of type `{shown}` has {len} bytes, but this has {}", message.len()));
        }
        let fault = |cause: &str| format!("in a message of type `{shown}`, {cause}");
        let time = i64::from_le_bytes(at(message, 2));
        let writer = self.messages.writer(code);
        let mut is_used = writer.is_some();
        if let Some(writer) = writer {
            writer.write(chunk, time, message, None).map_err(|cause| fault(&cause))?;
        }
        if product == Product::DeepPlus && self.writer.is_used() && b"aMRLTC".contains(&code) {
            self.update_book(message, time, chunk).map_err(fault)?;
            is_used |= code != b'C';
        }
        if !is_used {
            chunk.add_unused(time);
        }
        Ok(())
    }

    fn update_book(&mut self, message: &[u8], time: i64, chunk: &mut Chunk) -> Result<(), &'static str> {
        let symbol = padded_text(&message[10..18]).map_err(|_| "its `sym` is not ASCII")?;
        let book = self.books.entry(at(message, 10)).or_insert_with(|| Book::new(&self.writer));
        let mut update = Update { book, writer: &self.writer, chunk, time, symbol };
        let oid = || i64::from_le_bytes(at(message, 18));
        let order = |offset: usize, side| Order {
            shares: u32::from_le_bytes(at(message, offset)),
            px: Some(i64::from_le_bytes(at(message, offset + 4))),
            side,
        };
        match message[0] {
            b'a' => {
                let side =
                    SIDES.iter().position(|&code| code == message[1]).ok_or("its side is neither `8` nor `5`")?;
                update.add(oid(), order(26, [1, -1][side]), None);
            }
            b'M' => update.modify(oid(), order(26, 0)),
            b'R' => update.delete(oid()),
            b'L' => update.execute(oid(), order(26, 0), Some(true)),
            b'T' => update.trade(order(18, 0)),
            _ => update.book.clear(),
        }
        Ok(())
    }
}
