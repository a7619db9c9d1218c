//! How a resource is stored: a line with the format, and then its body.

use prost::Message;
use rowonce_wire::{Code, Status};

use crate::{Result, refused};

/// A kind of record, and the newest version of it.
pub struct Format(pub &'static str, pub u32);

impl Format {
    /// The bytes to store.
    pub fn encode(&self, record: &impl Message) -> Vec<u8> {
        self.frame(&record.encode_to_vec())
    }

    /// Refuses a record that is newer or damaged, by the name of its resource.
    pub fn decode<R: Message + Default>(&self, name: &str, bytes: &[u8]) -> Result<R> {
        self.read(name, bytes, |body| R::decode(body).ok())
    }

    /// Like [`Self::encode`], for a body of any kind.
    pub fn frame(&self, body: &[u8]) -> Vec<u8> {
        [format!("{} {}\n", self.0, self.1).as_bytes(), body].concat()
    }

    /// Like [`Self::decode`], for a body that `parse` reads.
    pub fn read<R>(
        &self,
        name: &str,
        bytes: &[u8],
        parse: impl FnOnce(&[u8]) -> Option<R>,
    ) -> Result<R> {
        let damaged = || {
            let problem = format!("the record of {name} is damaged; restore it from a copy");
            Status::new(Code::DataLoss, problem)
        };
        let rest = bytes.strip_prefix(self.0.as_bytes()).and_then(|it| it.strip_prefix(b" "));
        let mut parts = rest.ok_or_else(damaged)?.splitn(2, |&byte| byte == b'\n');
        let (version, body) = parts.next().zip(parts.next()).ok_or_else(damaged)?;
        match String::from_utf8_lossy(version).parse::<u32>().map_err(|_| damaged())? {
            version if version <= self.1 => parse(body).ok_or_else(damaged),
            version => Err(refused(format_args!(
                "the record of {name} has format {version}; upgrade rowonce"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use rowonce_wire::datastream::Stream;

    use super::*;

    #[test]
    fn a_newer_or_damaged_record_is_refused() {
        let format = Format("rowonce-datastream", 1);
        let stream = Stream { display_name: "a\nb".into(), ..Stream::default() };
        assert_eq!(format.decode("s", &format.encode(&stream)), Ok(stream));
        let error = |bytes| format.decode::<Stream>("s", bytes).unwrap_err().message;
        assert!(error(b"rowonce-datastream 2\n").contains("upgrade"));
        assert!(error(b"rowonce-datastream 1\n\xff").contains("damaged"));
        assert!(error(b"").contains("damaged"));
    }
}
