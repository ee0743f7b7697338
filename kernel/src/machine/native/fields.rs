//! Reads an event's fields and its time where they lie. For wire messages, it is the twin of `wire.rs`.

use super::emit::{Emitter, Event, MACHINE, RECORD, field, of_machine};
use super::x86::{ABOVE, Arithmetic, Field, Gpr, Label, Mem, RAX, Xmm, ZERO};
use crate::layout::Encoding;
use crate::machine::{Cell, Machine};
use crate::port::Port;
use crate::tables::Reg;
use crate::wire::{Bits, Meaning, PAST_ASCII, WireField};

/// No other code uses these, so a field can be read in the midst of it.
const NUMBER: Xmm = Xmm(14);
const SCALE: Xmm = Xmm(15);

/// A register, where the registers are at `RECORD`.
pub fn loaded(reg: Reg) -> Mem {
    Mem::at(RECORD, (reg as usize * size_of::<Cell>()) as i32)
}

/// For each length of a short text, the bits of its word that lie past it.
pub fn past_text() -> [u64; 9] {
    std::array::from_fn(|len| u64::MAX.unbounded_shl(8 * len as u32))
}

impl Port {
    /// Whether native code can read its records in place.
    pub(super) fn lies_open(&self) -> bool {
        let is_readable = |field: Option<&WireField>| match field.map(|field| field.meaning) {
            Some(Meaning::Text { padding }) => padding & PAST_ASCII == 0,
            meaning => meaning.is_some(),
        };
        (self.stamp.bits.is_some() || self.stamp.place.encoding == Encoding::Absent)
            && self.loaders.wire_fields().all(|(_, field)| is_readable(field))
    }
}

impl Emitter<'_> {
    /// Gives false, and writes nothing, unless the register is a field of the event. It keeps every other register.
    pub fn load_field(&self, to: Gpr, reg: Reg) -> bool {
        match self.event {
            Event::InRecord(port) if let Some(field) = port.loaders.quick_field(reg) => {
                self.load_bits(to, &Bits::signed_top(field.offset, field.shift as u8));
            }
            Event::InRecord(port) if let Some(field) = port.loaders.wire_field(reg) => self.load_wire_field(to, field),
            Event::Loaded(_) if self.is_field(reg) => self.mov(to, loaded(reg).field(field!(Cell, word))),
            _ => return false,
        }
        true
    }

    pub fn is_field(&self, reg: Reg) -> bool {
        matches!(self.event, Event::InRecord(port) | Event::Loaded(port) if port.network.fields.contains(&reg))
    }

    fn load_bits(&self, to: Gpr, bits: &Bits) {
        let (offset, above, bytes) =
            (bits.offset as usize, usize::from(bits.above / 8), 8 - usize::from(bits.spare / 8));
        if bytes == 1 || bytes.is_power_of_two() && !bits.is_big_endian {
            let offset = if bits.is_big_endian { offset + above } else { offset + 8 - above - bytes };
            let place = Mem::at(RECORD, 0).field(Field { offset, bytes });
            return if bits.is_signed() { self.mov_signed(to, place) } else { self.mov(to, place) };
        }
        self.mov(to, Mem::at(RECORD, offset as i32));
        if bits.is_big_endian {
            self.swap_bytes(to);
        }
        if bits.above > 0 {
            self.shl(to, bits.above.into());
        }
        match bits.spare.into() {
            0 => {}
            spare if bits.is_signed() => self.sar(to, spare),
            spare => self.shr(to, spare),
        }
    }

    /// Where the value is not a usual one, it gives some word, and does no harm.
    fn load_wire_field(&self, to: Gpr, field: &WireField) {
        self.load_bits(to, &field.bits);
        match field.meaning {
            Meaning::Whole | Meaning::Float64 => {}
            Meaning::Bool => {
                self.test(to, to);
                self.set_if(!ZERO, to);
            }
            Meaning::Float32 => {
                self.to_vector(NUMBER, to);
                self.float_to_double(NUMBER);
                self.out_of_vector(to, NUMBER);
            }
            Meaning::Decimal { scale } => {
                self.long_to_double(NUMBER, to);
                self.to_vector(SCALE, self.shared(scale.to_bits()));
                self.doubles(Arithmetic::Divide, NUMBER, NUMBER, SCALE);
                self.out_of_vector(to, NUMBER);
            }
            Meaning::Text { padding } => {
                self.mov(of_machine!(desk.padded_text), to);
                self.xor(to, self.shared(padding));
                // In ASCII the top bit is free, so there is room for one more, which makes no text a length of zero.
                self.lea(to, Mem::item(to, to, 1).field(Field { offset: 1, bytes: 8 }));
                self.highest_bit(to, to);
                self.add(to, 7);
                self.shr(to, 3);
                self.mov(to, Mem::item(MACHINE, to, 8).field(field!(Machine<()>, desk.past_text)).word(0));
                self.or(to, of_machine!(desk.padded_text));
            }
        }
    }

    /// Goes to `unusual` unless each wire field of the record has a usual value.
    pub fn require_usual(&self, port: &Port, unusual: Label) {
        let require_at_most = |most: u64| {
            self.cmp(RAX, self.shared(most));
            self.jump_if(ABOVE, unusual);
        };
        let require_number = |bits: &Bits, infinity: u64| {
            let past_sign = u32::from(bits.spare) + 1;
            self.load_bits(RAX, bits);
            self.shl(RAX, past_sign);
            require_at_most(infinity << past_sign);
        };
        for WireField { bits, usual: (low, span), meaning } in port.loaders.wire_fields().filter_map(|(_, it)| it) {
            if [*low, low.wrapping_add_unsigned(*span)] != bits.range() {
                self.load_bits(RAX, bits);
                if *low != 0 {
                    self.sub(RAX, self.shared(*low));
                }
                require_at_most(*span);
            }
            match meaning {
                Meaning::Text { .. } => {
                    self.load_bits(RAX, bits);
                    self.test(self.shared(PAST_ASCII), RAX);
                    self.jump_if(!ZERO, unusual);
                }
                Meaning::Float32 => require_number(bits, f32::INFINITY.to_bits().into()),
                Meaning::Float64 => require_number(bits, f64::INFINITY.to_bits()),
                Meaning::Whole | Meaning::Bool | Meaning::Decimal { .. } => {}
            }
        }
    }

    /// Puts the record's time in `RAX`. Given a label, it goes there if that may be out of range.
    pub fn load_time(&self, port: &Port, unusual: Option<Label>) {
        let stamp = &port.stamp;
        let Some(bits) = &stamp.bits else { return self.mov(RAX, of_machine!(clock)) };
        self.load_bits(RAX, bits);
        let ([low, high], count_max) = (bits.range(), stamp.count_max());
        if let Some(unusual) = unusual.filter(|_| port.plain_time == port.size && (low < 0 || high > count_max)) {
            self.cmp(RAX, self.shared(count_max));
            self.jump_if(ABOVE, unusual);
        }
        if stamp.unit_nanos != 1 {
            self.multiply(RAX, self.shared(stamp.unit_nanos));
        }
        if stamp.origin_nanos != 0 {
            self.add(RAX, self.shared(stamp.origin_nanos));
        }
    }
}
