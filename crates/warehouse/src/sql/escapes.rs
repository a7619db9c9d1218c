//! The backslash escapes of GoogleSQL's string and bytes literals.

type Result<T> = std::result::Result<T, String>;

pub(super) fn string(text: &str) -> Result<String> {
    let bytes = resolve(text, true)?;
    Ok(String::from_utf8(bytes).expect("only whole characters were added"))
}

pub(super) fn bytes(text: &str) -> Result<Vec<u8>> {
    resolve(text, false)
}

/// A number stands for a character in a string, and for one byte otherwise.
fn resolve(mut text: &str, is_string: bool) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        out.extend(plain.as_bytes());
        let refuse = || format!("\\{escape:.9} does not begin with a valid escape");
        let number = |start: usize, end: usize, radix| {
            let digits = escape.get(start..end).filter(|digits| !digits.starts_with('+'))?;
            Some((u32::from_str_radix(digits, radix).ok()?, end))
        };
        let read = match escape.bytes().next().ok_or_else(refuse)? {
            b'a' => Some((7, 1)),
            b'b' => Some((8, 1)),
            b't' => Some((9, 1)),
            b'n' => Some((10, 1)),
            b'v' => Some((11, 1)),
            b'f' => Some((12, 1)),
            b'r' => Some((13, 1)),
            same @ (b'\\' | b'?' | b'"' | b'\'' | b'`') => Some((same.into(), 1)),
            b'0'..=b'3' => number(0, 3, 8),
            b'x' | b'X' => number(1, 3, 16),
            b'u' if is_string => number(1, 5, 16),
            b'U' if is_string => number(1, 9, 16),
            _ => None,
        };
        let (value, length) = read.ok_or_else(refuse)?;
        match is_string {
            true => {
                let character = char::from_u32(value).ok_or_else(refuse)?;
                out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            false => out.push(value as u8),
        }
        text = &escape[length..];
    }
    out.extend(text.as_bytes());
    Ok(out)
}
