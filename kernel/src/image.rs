//! The image: a program as bytes.
//!
//! | Bytes | What they hold (numbers are little-endian) |
//! |---|---|
//! | 8 | The magic number |
//! | 4 | The version of this frame |
//! | 4 | The CRC-32 of all that follows |
//! | 4 | The form of the tables |
//! | some | The origin: all that the compiler was given, as counted strings |
//! | the rest | The tables, by rkyv |
//!
//! The tables may change their form in any version. The rest may not, so that the compiler can open any older image.
//!
//! The checksum only catches accidents, so the tables are verified as well before anything runs them.

use rkyv::rancor;
use rkyv::util::AlignedVec;

use crate::error::ImageError;
use crate::functions::Functions;
use crate::schema::{Schema, Type};
use crate::tables::{Origin, Tables};
use crate::verify::verify;

const MAGIC: &[u8; 8] = b"\x89FBYIMG\n";
const VERSION: u32 = 1;
/// Goes up with every change to the tables, or to what they mean.
const TABLES_FORM: u32 = 5;
const TYPES: [Type; 6] = [Type::Bool, Type::Int, Type::Long, Type::Double, Type::Text, Type::Object];

const CUT_SHORT: ImageError = ImageError::Damaged { cause: "it is cut short" };

pub(crate) fn is_image(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

fn put_count(bytes: &mut Vec<u8>, count: usize) {
    bytes.extend((count as u64).to_le_bytes());
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    put_count(bytes, text.len());
    bytes.extend(text.as_bytes());
}

pub(crate) fn write(tables: &Tables) -> Vec<u8> {
    let origin = &tables.origin;
    let mut body = TABLES_FORM.to_le_bytes().to_vec();
    put_text(&mut body, &origin.source);
    put_text(&mut body, origin.zone.as_deref().unwrap_or_default());
    put_count(&mut body, origin.schemas.len());
    for schema in &origin.schemas {
        put_text(&mut body, &schema.name);
        put_count(&mut body, schema.fields.len());
        for field in &schema.fields {
            put_text(&mut body, &field.name);
            put_text(&mut body, &field.ty.to_string());
        }
    }
    let archived =
        rkyv::to_bytes::<rancor::Error>(tables).expect("the compiler's limits keep tables within 32-bit offsets");
    body.extend(archived.as_slice());
    [&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N], ImageError> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*taken)
    }

    fn text(&mut self) -> Result<String, ImageError> {
        let len = usize::try_from(u64::from_le_bytes(self.take()?)).map_err(|_| CUT_SHORT)?;
        let bytes = self.0.split_off(..len).ok_or(CUT_SHORT)?;
        String::from_utf8(bytes.to_vec()).map_err(|_| ImageError::Damaged { cause: "its source is not UTF-8" })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, ImageError>) -> Result<Vec<T>, ImageError> {
        (0..u64::from_le_bytes(self.take()?)).map(|_| item(self)).collect()
    }

    fn field(&mut self) -> Result<(String, Type), ImageError> {
        let (name, ty) = (self.text()?, self.text()?);
        let ty = TYPES.into_iter().find(|known| known.to_string() == ty);
        Ok((name, ty.ok_or(ImageError::Damaged { cause: "it names an unknown type" })?))
    }
}

/// The form of the tables, the origin, and the bytes of the tables.
fn open(bytes: &[u8]) -> Result<(u32, Origin, &[u8]), ImageError> {
    let mut reader = Reader(bytes.strip_prefix(MAGIC).ok_or(ImageError::NotAnImage)?);
    let version = u32::from_le_bytes(reader.take()?);
    if version > VERSION {
        return Err(ImageError::Newer { version });
    }
    if u32::from_le_bytes(reader.take()?) != crc32fast::hash(reader.0) || version != VERSION {
        return Err(ImageError::Damaged { cause: "its checksum is wrong" });
    }
    let form = u32::from_le_bytes(reader.take()?);
    let (source, zone) = (reader.text()?, reader.text()?);
    let schemas = reader.list(|reader| Ok(Schema::new(reader.text()?, reader.list(Reader::field)?)))?;
    Ok((form, Origin { source, zone: Some(zone).filter(|zone| !zone.is_empty()), schemas }, reader.0))
}

/// What an image of any version was compiled from.
pub fn origin(bytes: &[u8]) -> Result<Origin, ImageError> {
    open(bytes).map(|(_, origin, _)| origin)
}

pub(crate) fn read(bytes: &[u8], functions: &Functions) -> Result<Tables, ImageError> {
    let (form, origin, archived) = open(bytes)?;
    if form != TABLES_FORM {
        return Err(ImageError::OtherTables);
    }
    let mut aligned = AlignedVec::<16>::with_capacity(archived.len());
    aligned.extend_from_slice(archived);
    let tables = rkyv::from_bytes::<Tables, rancor::Error>(&aligned);
    let mut tables = tables.map_err(|_| ImageError::Damaged { cause: "its tables are malformed" })?;
    verify(&tables).map_err(|cause| ImageError::Damaged { cause })?;
    for needed in &tables.library.signatures {
        match functions.find(&needed.name) {
            Some(found) if found.signature.fits(needed) => tables.library.functions.push(found.clone()),
            other => {
                let registered = other.map(|found| found.signature.to_string());
                return Err(ImageError::Function { needed: needed.to_string(), registered });
            }
        }
    }
    Ok(Tables { origin, ..tables })
}
