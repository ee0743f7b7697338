//! The checkpoint as bytes. This is a stored format.
//!
//! | Bytes | What they hold (numbers are little-endian) |
//! |---|---|
//! | 8 | The magic number |
//! | 4 | The version |
//! | 4 | The CRC-32 of all that follows |
//! | a line | A JSON object |
//! | the rest | The engine's snapshot, if the run is under way |

use followby::Saved;
use serde_json::{Value, json};

use super::digest::Digest;
use super::identity::Identity;

const MAGIC: &[u8; 8] = b"\x89FBYCKP\n";
const VERSION: u32 = 1;

pub enum Reached {
    Start,
    /// With about how many of the inputs' events came before.
    Middle(Saved, u64),
    End {
        is_violated: bool,
        summary: String,
    },
}

pub struct Record {
    pub identity: Identity,
    /// For each output: all of it at the end, and before that what has been written of it, or of its journal.
    pub files: Vec<Digest>,
    pub reached: Reached,
}

impl Record {
    /// The bytes, in two parts, so that the snapshot isn't copied.
    pub fn encode(&self) -> (Vec<u8>, &[u8]) {
        let files: Vec<Value> = self.files.iter().map(|file| json!([file.len, file.crc])).collect();
        let (reached, snapshot) = match &self.reached {
            Reached::Start => (json!({"at": "start"}), &[][..]),
            Reached::Middle(saved, events) => (
                json!({"at": "middle", "events": events, "peak_state_bytes": saved.peak_state_bytes}),
                &saved.snapshot[..],
            ),
            Reached::End { is_violated, summary } => {
                (json!({"at": "end", "violated": is_violated, "summary": summary}), &[][..])
            }
        };
        let line = format!("{}\n", json!({"run": self.identity.0, "files": files, "reached": reached}));
        let crc = Digest::default().and(line.as_bytes()).and(snapshot).crc;
        ([&MAGIC[..], &VERSION.to_le_bytes(), &crc.to_le_bytes(), line.as_bytes()].concat(), snapshot)
    }

    /// An error says what is wrong.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |cause: &str| format!("this checkpoint is damaged: {cause}");
        let rest = bytes.strip_prefix(MAGIC).ok_or("this is not a checkpoint")?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let (crc, body) = rest.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
        match u32::from_le_bytes(*version) {
            version if version > VERSION => {
                Err(format!("this checkpoint has format version {version}, which needs a newer followby"))
            }
            VERSION if u32::from_le_bytes(*crc) == crc32fast::hash(body) => {
                Self::of_body(body).ok_or_else(|| damaged("it is malformed"))
            }
            _ => Err(damaged("its checksum is wrong")),
        }
    }

    fn of_body(body: &[u8]) -> Option<Self> {
        let (line, snapshot) = body.split_at(body.iter().position(|&byte| byte == b'\n')? + 1);
        let mut object: serde_json::Map<_, _> = serde_json::from_slice(line).ok()?;
        let identity = Identity(serde_json::from_value(object.remove("run")?).ok()?);
        let files: Vec<(u64, u32)> = serde_json::from_value(object.remove("files")?).ok()?;
        let reached = object.get("reached")?;
        let reached = match reached["at"].as_str()? {
            "start" => Reached::Start,
            "middle" => Reached::Middle(
                Saved { snapshot: snapshot.to_vec(), peak_state_bytes: reached["peak_state_bytes"].as_u64()? },
                reached["events"].as_u64()?,
            ),
            "end" => Reached::End {
                is_violated: reached["violated"].as_bool()?,
                summary: reached["summary"].as_str()?.to_owned(),
            },
            _ => return None,
        };
        Some(Self { identity, files: files.into_iter().map(|(len, crc)| Digest { len, crc }).collect(), reached })
    }
}
