//! Converts text to UTF-8.
//!
//! MySQL's character sets differ in small ways from the standards of the same names, and some have
//! no standard. So the server is asked, once, what each of a set's characters means.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::source::mysql::session::{Session, literal, quote};
use crate::source::{Error, Result};

#[derive(Debug)]
pub(in crate::source::mysql) enum Charset {
    /// No text, but bytes.
    Binary,
    Utf8,
    Utf32,
    /// One with too many characters to ask for.
    Standard(&'static encoding_rs::Encoding),
    /// The characters of one byte, and those of two or three by their bytes as a number.
    Learned(Vec<Option<char>>, HashMap<u32, char>),
}

/// The character sets that have been needed so far.
#[derive(Debug, Default)]
pub(in crate::source::mysql) struct Charsets {
    by_name: Mutex<HashMap<String, Arc<Charset>>>,
    by_collation: Mutex<HashMap<u64, Arc<Charset>>>,
}

impl Charset {
    /// Appends the text, and says whether all of it had a meaning. What has none becomes U+FFFD.
    pub(in crate::source::mysql) fn convert(&self, mut text: &[u8], out: &mut Vec<u8>) -> bool {
        let mut is_exact = true;
        let mut push = |character: Option<char>| {
            is_exact &= character.is_some();
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        };
        match self {
            Self::Binary | Self::Utf8 => {
                return Self::Standard(encoding_rs::UTF_8).convert(text, out);
            }
            Self::Standard(encoding) => {
                let (text, has_errors) = encoding.decode_without_bom_handling(text);
                out.extend_from_slice(text.as_bytes());
                return !has_errors;
            }
            Self::Utf32 => {
                text.chunks(4).for_each(|unit| push(char::from_u32(number(unit))));
            }
            Self::Learned(short, long) => {
                while let Some(&first) = text.first() {
                    let longer = |len| Some((*long.get(&number(text.get(..len)?))?, len));
                    let found = short[usize::from(first)].map(|character| (character, 1));
                    let found = found.or_else(|| longer(2)).or_else(|| longer(3));
                    push(found.map(|(character, _)| character));
                    text = &text[found.map_or(1, |(_, len)| len)..];
                }
            }
        }
        is_exact
    }

    pub(in crate::source::mysql) fn to_text(&self, text: &[u8]) -> String {
        let mut converted = Vec::new();
        self.convert(text, &mut converted);
        String::from_utf8(converted).expect("the conversion gives UTF-8")
    }

    async fn learn(session: &mut Session, name: &str) -> Result<Self> {
        let digits: Vec<_> = (0..16).map(|digit| format!("SELECT {digit} d")).collect();
        let digits = digits.join(" UNION ALL ");
        let bytes = format!("(SELECT a.d * 16 + b.d n FROM ({digits}) a, ({digits}) b)");
        let pairs = format!("FROM {bytes} x, {bytes} y WHERE x.n > 127 AND y.n > 63");
        let mut codes = format!("SELECT n FROM {bytes} x");
        let width = format!("SHOW CHARACTER SET WHERE Charset = {}", literal(name));
        let width = session.query::<4>(&width).await?.pop().map(|[.., width]| width);
        if width.as_deref() != Some("1") {
            codes += &format!(" UNION ALL SELECT x.n * 256 + y.n {pairs}");
        }
        if width.as_deref() == Some("3") {
            // Only the Japanese EUC sets, where such characters begin with 0x8F.
            codes += &format!(" UNION ALL SELECT 9371648 + x.n * 256 + y.n {pairs}");
        }
        let meaning = format!("CONVERT(CONVERT(CHAR(n) USING {}) USING utf8mb4)", quote(name));
        let rows = session.query(&format!("SELECT n, {meaning} FROM ({codes}) codes")).await?;

        let (mut short, mut long) = (vec![None; 256], HashMap::new());
        for [code, meaning] in rows {
            let (Ok(code), Ok(meaning)) = (code.parse::<u32>(), meaning.parse::<char>()) else {
                continue;
            };
            // A question mark is the server's answer to what it does not know. Alone, that may be
            // the start of a longer character.
            let is_known = meaning != '?' || code == u32::from(b'?');
            match short.get_mut(code as usize) {
                Some(slot) => *slot = Some(meaning).filter(|_| is_known),
                None => _ = long.insert(code, if is_known { meaning } else { '\u{fffd}' }),
            }
        }
        Ok(Self::Learned(short, long))
    }
}

impl Charsets {
    pub(in crate::source::mysql) async fn named(
        &self,
        session: &mut Session,
        name: &str,
    ) -> Result<Arc<Charset>> {
        if let Some(known) = self.by_name.lock().get(name) {
            return Ok(known.clone());
        }
        let charset = Arc::new(match name {
            "" | "binary" => Charset::Binary,
            "utf8" | "utf8mb3" | "utf8mb4" => Charset::Utf8,
            "ucs2" | "utf16" => Charset::Standard(encoding_rs::UTF_16BE),
            "utf16le" => Charset::Standard(encoding_rs::UTF_16LE),
            "gb18030" => Charset::Standard(encoding_rs::GB18030),
            "utf32" => Charset::Utf32,
            _ => Charset::learn(session, name).await?,
        });
        self.by_name.lock().insert(name.to_owned(), charset.clone());
        Ok(charset)
    }

    pub(in crate::source::mysql) fn known(&self, collation: u64) -> Option<Arc<Charset>> {
        self.by_collation.lock().get(&collation).cloned()
    }

    pub(in crate::source::mysql) async fn of_collation(
        &self,
        session: &mut Session,
        id: u64,
    ) -> Result<Arc<Charset>> {
        // Newer MariaDB has collations that serve several sets, under a number for each.
        let is_shared = session.is_mariadb && session.release >= [10, 10, 0];
        let view = if is_shared { "COLLATION_CHARACTER_SET_APPLICABILITY" } else { "COLLATIONS" };
        let sql =
            format!("SELECT CHARACTER_SET_NAME FROM information_schema.{view} WHERE ID = {id}");
        let name = session.value(&sql).await?;
        if name.is_empty() {
            let message = format!("the binary log uses collation {id}, which the server lacks");
            return Err(Error::position_lost("BINLOG_UNREADABLE", message));
        }
        let charset = self.named(session, &name).await?;
        self.by_collation.lock().insert(id, charset.clone());
        Ok(charset)
    }
}

fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
}
