//! Walking a protobuf message without copying it. prost would allocate twice for every label.

use prost::encoding::decode_varint;

use super::Malformed;

const MAX_FIELDS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum WireField<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    /// Nothing that is read this way has a 32-bit field.
    Other,
}

/// Calls `visit` with each field and its number.
#[inline(always)]
pub fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, WireField<'a>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    while !message.is_empty() {
        let (number, field) = field(&mut message)?;
        visit(number, field)?;
    }
    Ok(())
}

/// Calls `visit` with each string or inner message that has this number.
#[inline(always)]
pub fn each_inner<'a>(
    message: &'a [u8],
    wanted: u64,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    each_field(message, |number, field| {
        if number == wanted {
            visit(field.bytes()?)?;
        }
        Ok(())
    })
}

/// Takes the first field off a message.
#[inline(always)]
pub fn field<'a>(message: &mut &'a [u8]) -> Result<(u64, WireField<'a>), Malformed> {
    next_field(message).ok_or_else(not_protobuf)
}

#[inline(always)]
fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u64, WireField<'a>)> {
    let key = next_varint(message).filter(|key| *key >= 8)?;
    let field = match key & 7 {
        2 => {
            let length = usize::try_from(next_varint(message)?).ok()?;
            WireField::Bytes(message.split_off(..length)?)
        }
        1 => WireField::Fixed64(u64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
        0 => WireField::Varint(next_varint(message)?),
        5 => message.split_off(..4).map(|_| WireField::Other)?,
        _ => return None,
    };
    Some((key >> 3, field))
}

/// Keys and lengths nearly always fit in one or two bytes.
#[inline(always)]
fn next_varint(bytes: &mut &[u8]) -> Option<u64> {
    let value;
    (value, *bytes) = match **bytes {
        [only @ ..0x80, ref rest @ ..] => (only.into(), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => long_varint(bytes)?,
    };
    Some(value)
}

fn long_varint(mut bytes: &[u8]) -> Option<(u64, &[u8])> {
    decode_varint(&mut bytes).ok().map(|value| (value, bytes))
}

#[inline]
pub fn varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    next_varint(bytes).ok_or_else(not_protobuf)
}

/// Refuses a message with so many fields that a list of them would fill memory. Each takes two bytes.
#[inline]
pub fn check_count(message: &[u8]) -> Result<&[u8], Malformed> {
    let mut fields = 0;
    if message.len() > MAX_FIELDS * 2 {
        each_field(message, |_, _| {
            fields += 1;
            if fields > MAX_FIELDS { Err(Malformed(format!("a message has over {MAX_FIELDS} fields"))) } else { Ok(()) }
        })?;
    }
    Ok(message)
}

impl<'a> WireField<'a> {
    #[inline]
    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(wrong_type()) }
    }

    pub fn text(self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed::because("a string is not UTF-8"))
    }

    #[inline]
    pub fn integer(self) -> Result<u64, Malformed> {
        if let Self::Varint(integer) = self { Ok(integer) } else { Err(wrong_type()) }
    }

    /// A `sint32`.
    pub fn zigzag(self) -> Result<i32, Malformed> {
        self.integer().map(|folded| ((folded as u32) >> 1).cast_signed() ^ -((folded & 1) as i32))
    }

    #[inline]
    pub fn fixed(self) -> Result<u64, Malformed> {
        if let Self::Fixed64(bits) = self { Ok(bits) } else { Err(wrong_type()) }
    }

    #[inline]
    pub fn double(self) -> Result<f64, Malformed> {
        self.fixed().map(f64::from_bits)
    }

    /// Adds to a repeated field of 64-bit numbers, packed or not.
    #[inline]
    pub fn add_fixed<T>(self, list: &mut Vec<T>, read: impl Fn(u64) -> T) -> Result<(), Malformed> {
        match self {
            Self::Bytes(packed) if packed.len() % 8 != 0 => return Err(not_protobuf()),
            Self::Bytes(packed) => {
                list.extend(packed.as_chunks().0.iter().map(|bytes| read(u64::from_le_bytes(*bytes))))
            }
            _ => list.push(read(self.fixed()?)),
        }
        Ok(())
    }

    /// Calls `visit` with each number of a repeated field of varints, packed or not.
    #[inline]
    pub fn each_integer(self, mut visit: impl FnMut(u64) -> Result<(), Malformed>) -> Result<(), Malformed> {
        let Self::Bytes(mut packed) = self else { return visit(self.integer()?) };
        while !packed.is_empty() {
            visit(varint(&mut packed)?)?;
        }
        Ok(())
    }
}

#[cold]
fn not_protobuf() -> Malformed {
    Malformed("the body is not protobuf, or is cut short".into())
}

#[cold]
fn wrong_type() -> Malformed {
    Malformed("a field has the wrong type; the body may be of another protocol or version".into())
}
