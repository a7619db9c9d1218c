//! The integers of variable length that Avro and Parquet use.

/// Reads the integer of 7 bits a byte that Avro, Thrift and Parquet share.
#[inline]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some(value);
        }
    }
    None
}

/// The same with a sign.
#[inline]
pub(super) fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
}
