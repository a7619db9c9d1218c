//! Writes protobuf fields.
//!
//! The buffer is kept initialised past its logical end. So a field is written as a few whole words
//! after one bounds check, whatever its length, and only the part that counts is kept.

/// The longest text that is copied as words.
pub(crate) const SHORT_BYTES: usize = 32;
/// A tag, a length and a short text.
const FIELD_ROOM: usize = 3 + 1 + SHORT_BYTES;

/// Where any number or short text fits.
pub(crate) type Room = [u8; FIELD_ROOM];

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    /// The logical end of `bytes`.
    pub(crate) len: usize,
    /// Room for one value on its way in, kept here so that it is allocated once.
    scratch: Vec<u8>,
}

/// A field's number and wire type, already encoded.
#[derive(Clone, Copy)]
pub(crate) struct Tag {
    bytes: u32,
    /// How many of them count, plus [`Self::WIDE`]. With only two fields, a tag stays in registers.
    len: u8,
}

#[derive(Clone, Copy)]
pub(crate) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
}

impl Tag {
    /// Opens a row. Its length gets two bytes even where one would do: protobuf allows a padded
    /// varint, and it saves moving nearly every row once its length is known.
    pub(crate) const ROW: Self =
        Self { bytes: rowonce_wire::ProtoRows::ROW_TAG as u32, len: 1 + Self::WIDE };
    const WIDE: u8 = 4;

    /// `number` is at most the column limit, so the tag takes at most three bytes.
    pub(crate) fn new(number: usize, wire_type: WireType) -> Self {
        let mut bytes = [0; 10];
        let len = put_varint(&mut bytes, (number as u64) << 3 | wire_type as u64) as u8;
        Self { bytes: u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]), len }
    }

    /// How many bytes [`Output::open`] leaves for the length.
    #[inline(always)]
    fn length_bytes(self) -> usize {
        1 + usize::from(self.len >= Self::WIDE)
    }
}

/// Each of these puts a whole field at the start of `room`, and returns its length.
impl Tag {
    #[inline(always)]
    pub(crate) fn varint(self, room: &mut Room, value: i64) -> usize {
        self.field(room, |room| put_varint(room, value as u64))
    }

    #[inline(always)]
    pub(crate) fn bool(self, room: &mut Room, value: bool) -> usize {
        self.field(room, |room| {
            room[0] = value.into();
            1
        })
    }

    #[inline(always)]
    pub(crate) fn double(self, room: &mut Room, value: f64) -> usize {
        self.field(room, |room| {
            room[..8].copy_from_slice(&value.to_le_bytes());
            8
        })
    }

    /// Puts the shortest little-endian two's complement.
    #[inline(always)]
    pub(crate) fn numeric(self, room: &mut Room, value: i128) -> usize {
        if let Ok(value) = i64::try_from(value) {
            let bits = (value ^ (value << 1) | 1).cast_unsigned().ilog2();
            return self.leading_bytes(room, &value.to_le_bytes(), bits as usize / 8 + 1);
        }
        let bits = (value ^ (value << 1) | 1).cast_unsigned().ilog2();
        self.leading_bytes(room, &value.to_le_bytes(), bits as usize / 8 + 1)
    }

    /// Puts the first `length` of at most 32 bytes.
    #[inline(always)]
    pub(crate) fn leading_bytes<const N: usize>(
        self,
        room: &mut Room,
        bytes: &[u8; N],
        length: usize,
    ) -> usize {
        self.field(room, |room| {
            room[0] = length as u8;
            room[1..=N].copy_from_slice(bytes);
            1 + length
        })
    }

    /// `content` has 33 bytes, and says how many of them count.
    #[inline(always)]
    fn field(self, room: &mut Room, content: impl FnOnce(&mut [u8]) -> usize) -> usize {
        let tag_len = usize::from(self.len & 3);
        room[..4].copy_from_slice(&self.bytes.to_le_bytes());
        tag_len + content(&mut room[tag_len..][..33])
    }
}

impl Output {
    #[inline(always)]
    pub(crate) fn varint(&mut self, tag: Tag, value: i64) {
        self.put(|room| tag.varint(room, value));
    }

    #[inline(always)]
    pub(crate) fn bool(&mut self, tag: Tag, value: bool) {
        self.put(|room| tag.bool(room, value));
    }

    #[inline(always)]
    pub(crate) fn double(&mut self, tag: Tag, value: f64) {
        self.put(|room| tag.double(room, value));
    }

    #[inline(always)]
    pub(crate) fn numeric(&mut self, tag: Tag, value: i128) {
        self.put(|room| tag.numeric(room, value));
    }

    /// Writes the first `length` of at most 32 bytes.
    #[inline(always)]
    pub(crate) fn leading_bytes<const N: usize>(
        &mut self,
        tag: Tag,
        bytes: &[u8; N],
        length: usize,
    ) {
        self.put(|room| tag.leading_bytes(room, bytes, length));
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self, tag: Tag, bytes: &[u8]) {
        if bytes.len() > SHORT_BYTES {
            return self.long_bytes(tag, bytes);
        }
        self.field(tag, |room| {
            room[0] = bytes.len() as u8;
            copy_short(&mut room[1..], bytes);
            1 + bytes.len()
        });
    }

    /// Starts a field whose length is not known yet, and returns where its content starts.
    #[inline(always)]
    pub(crate) fn open(&mut self, tag: Tag) -> usize {
        self.field(tag, |_| tag.length_bytes());
        self.len
    }

    /// Fills in the length of the field that [`Self::open`] started.
    #[inline(always)]
    pub(crate) fn close(&mut self, tag: Tag, start: usize) {
        match (tag.length_bytes(), self.len - start) {
            (1, length @ ..0x80) => self.bytes[start - 1] = length as u8,
            (2, length @ ..0x4000) => {
                self.bytes[start - 2..start]
                    .copy_from_slice(&[length as u8 | 0x80, (length >> 7) as u8]);
            }
            _ => self.widen_length(tag, start),
        }
    }

    /// Undoes the closing of the last row, which is framed at `at`, and returns its content's start.
    pub(crate) fn reopen_row(&mut self, at: usize) -> usize {
        let start = at + 1 + Tag::ROW.length_bytes();
        let widened = self.bytes[start - 1..].iter().take_while(|&&byte| byte >= 0x80).count();
        if widened > 0 {
            self.bytes.copy_within(start + widened..self.len, start);
            self.len -= widened;
        }
        start
    }

    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Whether a number or a short text fits. A caller that leaves the other case to a function
    /// of its own makes no call on its usual path, and so has no registers to save.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.bytes.get(self.len..self.len.wrapping_add(FIELD_ROOM)).is_some()
    }

    /// The `size` bytes after the logical end.
    #[inline(always)]
    pub(crate) fn room(&mut self, size: usize) -> &mut [u8] {
        let wanted = self.len..self.len.wrapping_add(size);
        if self.bytes.get(wanted.clone()).is_none() {
            return &mut self.grow(size)[..size];
        }
        &mut self.bytes[wanted]
    }

    /// Lends `work` an empty buffer beside the output itself.
    pub(crate) fn with_scratch<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> T) -> T {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        let result = work(self, &mut scratch);
        self.scratch = scratch;
        result
    }

    /// All that is ready after the logical end, which is room for one field or more.
    #[inline(always)]
    pub(crate) fn spare(&mut self) -> &mut [u8] {
        self.field_room();
        &mut self.bytes[self.len..]
    }

    /// Room for one field after the logical end, which the caller moves.
    #[inline(always)]
    pub(crate) fn field_room(&mut self) -> &mut Room {
        self.room(FIELD_ROOM).try_into().expect("the room has the size that was asked for")
    }

    #[inline(always)]
    fn put(&mut self, field: impl FnOnce(&mut Room) -> usize) {
        let start = self.len;
        self.len = start + field(self.field_room());
    }

    #[inline(always)]
    fn field(&mut self, tag: Tag, content: impl FnOnce(&mut [u8]) -> usize) {
        self.put(|room| tag.field(room, content));
    }

    #[inline(never)]
    fn long_bytes(&mut self, tag: Tag, bytes: &[u8]) {
        self.varint(tag, bytes.len() as i64);
        self.extend(bytes);
    }

    #[inline(never)]
    fn widen_length(&mut self, tag: Tag, start: usize) {
        let mut length = [0; 10];
        let needed = put_varint(&mut length, (self.len - start) as u64);
        let at = start - tag.length_bytes();
        let extra = at + needed - start;
        self.room(extra);
        self.bytes.copy_within(start..self.len, start + extra);
        self.bytes[at..at + needed].copy_from_slice(&length[..needed]);
        self.len += extra;
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, size: usize) -> &mut [u8] {
        // A little at a time, so the zeros are still in cache when rows replace them.
        let needed = self.len + size;
        self.bytes.reserve(needed - self.bytes.len());
        self.bytes.resize((needed + 8192).min(self.bytes.capacity()), 0);
        &mut self.bytes[self.len..]
    }
}

/// Writes a varint into ten bytes of room, and returns its length.
#[inline(always)]
fn put_varint(room: &mut [u8], value: u64) -> usize {
    const MORE: u64 = 0x8080_8080_8080_8080;
    /// By a value's highest bit: the flags of all bytes but its last, and how many bytes it has.
    const FORMS: ([u64; 64], [u8; 64]) = {
        let (mut flags, mut lengths, mut bit) = ([0; 64], [0; 64], 0);
        while bit < 56 {
            (flags[bit], lengths[bit]) = (MORE & ((1 << (bit / 7 * 8)) - 1), bit as u8 / 7 + 1);
            bit += 1;
        }
        (flags, lengths)
    };
    // Spreads the low 56 bits over eight bytes, by halves.
    let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let quarters = halves + (halves & 0x0fff_c000_0fff_c000) * 3;
    let groups = quarters + (quarters & 0x3f80_3f80_3f80_3f80);
    let bit = (value | 1).ilog2() as usize;
    if bit < 56 {
        let (flags, lengths) = &FORMS;
        room[..8].copy_from_slice(&(groups | flags[bit]).to_le_bytes());
        lengths[bit].into()
    } else {
        room[..8].copy_from_slice(&(groups | MORE).to_le_bytes());
        room[8..10].copy_from_slice(&[(value >> 56) as u8, 1]);
        9 + (value >> 63) as usize
    }
}

/// Copies at most 32 bytes as overlapping words, which beats a call to `memcpy`.
#[inline(always)]
pub(crate) fn copy_short(room: &mut [u8], bytes: &[u8]) {
    let length = bytes.len();
    let mut copy =
        |at: usize, size: usize| room[at..at + size].copy_from_slice(&bytes[at..at + size]);
    if length > 16 {
        copy(0, 16);
        copy(length - 16, 16);
    } else if length >= 4 {
        // Four words cover any length from 4 to 16, so lengths that vary cost no wrong guesses.
        let last = length - 4;
        copy(0, 4);
        copy(last.min(4), 4);
        copy(last.min(8), 4);
        copy(last, 4);
    } else if length > 0 {
        copy(0, 1);
        copy(length / 2, 1);
        copy(length - 1, 1);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn varints_are_shortest_around_every_power_of_two() {
        let edges = (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for value in edges.chain([u64::MAX]) {
            let (mut ours, mut theirs) = ([0; 10], Vec::new());
            let length = super::put_varint(&mut ours, value);
            prost::encoding::encode_varint(value, &mut theirs);
            assert_eq!(ours[..length], theirs, "{value}");
        }
    }
}
