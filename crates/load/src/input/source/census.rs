//! Tells UTF-8 from Windows-1252 by all of a file's bytes, counted block by block.

/// The bytes that Windows-1252 leaves undefined.
const UNDEFINED: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];
/// `É`, `ß` and `é`, which look like UTF-8 before a closing quotation mark, as in `„groß“`.
const LOOKALIKES: [u8; 3] = [0xc9, 0xdf, 0xe9];
/// Western words seldom have this many accented letters in a row. Other scripts have nothing else.
const LONG_RUN: usize = 4;

/// What a stretch of bytes shows about their encoding.
#[derive(Default)]
pub(in crate::input) struct Census {
    /// Bytes at either end, which may belong to a character that the stretch cuts.
    lead: Vec<u8>,
    tail: Vec<u8>,
    /// Whether something rules out Windows-1252: a real UTF-8 character or an undefined byte.
    is_ruled_out: bool,
    lookalikes: u64,
    /// Bytes that are not UTF-8, those of them that lie in long runs, and those that would be
    /// a sign or a capital inside a word.
    invalid: u64,
    in_long_runs: u64,
    misplaced: u64,
    /// The word around the first of them, read as Windows-1252.
    example: Option<String>,
}

pub(in crate::input) enum Verdict {
    /// Any bytes that are not UTF-8 make bad records.
    Utf8,
    Windows1252 {
        example: String,
    },
    /// Some other encoding, which only the user can name.
    Unknown,
}

impl Census {
    pub(in crate::input) fn of(block: &[u8]) -> Self {
        let mut census = Self::default();
        if !block.is_ascii() {
            let is_inside = |byte: &&u8| matches!(byte, 0x80..0xc0);
            let (lead, rest) = block.split_at(block.iter().take(3).take_while(is_inside).count());
            let last_start = rest.iter().rev().take(3).position(|&byte| !is_inside(&&byte));
            let tail = last_start.map(|at| rest.len() - at - 1).filter(|&at| rest[at] >= 0xc0);
            let (middle, tail) = rest.split_at(tail.unwrap_or(rest.len()));
            (census.lead, census.tail) = (lead.into(), tail.into());
            census.count(middle);
        }
        census
    }

    /// Adds the block that follows.
    pub(in crate::input) fn extend(&mut self, next: Self) {
        let seam = [std::mem::replace(&mut self.tail, next.tail), next.lead].concat();
        self.count(&seam);
        self.is_ruled_out |= next.is_ruled_out;
        self.lookalikes += next.lookalikes;
        self.invalid += next.invalid;
        self.in_long_runs += next.in_long_runs;
        self.misplaced += next.misplaced;
        self.example = self.example.take().or(next.example);
    }

    /// For a census that started as the default and was extended by every block.
    pub(in crate::input) fn verdict(mut self) -> Verdict {
        self.extend(Self::default());
        match self.example {
            Some(_) if self.is_ruled_out || self.lookalikes * 4 > self.invalid => Verdict::Utf8,
            Some(_) if self.in_long_runs * 2 > self.invalid => Verdict::Unknown,
            Some(_) if self.misplaced * 8 > self.invalid => Verdict::Unknown,
            Some(example) => Verdict::Windows1252 { example },
            None => Verdict::Utf8,
        }
    }

    fn count(&mut self, bytes: &[u8]) {
        let is_real = |byte: u8| byte >= 0xc0 && !LOOKALIKES.contains(&byte);
        // Most often the first character that is not ASCII settles it.
        let first = encoding_rs::Encoding::ascii_valid_up_to(bytes);
        let start = bytes[first..bytes.len().min(first + 4)].utf8_chunks().next();
        if start.is_some_and(|start| start.valid().bytes().any(is_real)) {
            self.is_ruled_out = true;
            return;
        }
        let (mut at, mut run) = (first, 0);
        for chunk in bytes[first..].utf8_chunks() {
            let (valid, invalid) = (chunk.valid().as_bytes(), chunk.invalid());
            if !valid.is_ascii() {
                self.is_ruled_out |= valid.iter().copied().any(is_real);
                self.lookalikes +=
                    valid.iter().filter(|byte| LOOKALIKES.contains(byte)).count() as u64;
            }
            if !valid.is_empty() {
                self.end_run(std::mem::take(&mut run));
            }
            at += valid.len();
            if !invalid.is_empty() && self.example.is_none() {
                self.example = Some(word_around(bytes, at));
            }
            self.is_ruled_out |= invalid.iter().any(|byte| UNDEFINED.contains(byte));
            self.misplaced += u64::from(!invalid.is_empty() && is_misplaced(bytes, at));
            (at, run) = (at + invalid.len(), run + invalid.len());
        }
        self.end_run(run);
    }

    fn end_run(&mut self, run: usize) {
        self.invalid += run as u64;
        self.in_long_runs += if run >= LONG_RUN { run as u64 } else { 0 };
    }
}

/// Whether Windows-1252 makes nonsense of this byte, as of the Mac's `RenŽ` or the Polish `Ma³y`.
fn is_misplaced(bytes: &[u8], at: usize) -> bool {
    let is_small = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
    at.checked_sub(1).is_some_and(is_small)
        && match bytes[at] {
            // Capitals, but for the multiplication sign.
            0x8a | 0x8c | 0x8e | 0x9f | 0xc0..=0xd6 | 0xd8..=0xde => true,
            // `‚ ƒ „ † ‡ ˆ ‰ ¡ £ ¥ ± ³ ¶ ¹ ¼ ¾ ¿`
            0x82..=0x84
            | 0x86..=0x89
            | 0xa1
            | 0xa3
            | 0xa5
            | 0xb1
            | 0xb3
            | 0xb6
            | 0xb9
            | 0xbc
            | 0xbe
            | 0xbf => is_small(at + 1),
            _ => false,
        }
}

fn word_around(bytes: &[u8], at: usize) -> String {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let before = bytes[..at].iter().rev().take(16).take_while(is_part).count();
    let after = bytes[at..].iter().take(16).take_while(is_part).count();
    let word = &bytes[at - before..at + after];
    encoding_rs::WINDOWS_1252.decode_without_bom_handling(word).0.into_owned()
}
