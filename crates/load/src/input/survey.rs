//! Reads each file once, to learn how it is written and to hash its content.

use std::io::Read;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::sniff::{self, Dialect};
use super::source::{BLOCK_BYTES, Census, Compression, Meter, Source, Spool, Verdict};
use super::{
    Encoding, Format, InputError, Location, MAX_RECORD_BYTES, OnProgress, ReadOptions, json_layout,
    pipeline, split,
};

/// Objects are copied to disk up to this total, and the rest are fetched anew for each pass.
const COPY_BYTES: u64 = 2 << 30;
const DOWNLOAD_THREADS: usize = 8;
/// Each may hold a record of the largest size.
const STREAM_THREADS: usize = 3;

/// A file, and what is known about it so far.
pub(super) struct Surveyed {
    pub(super) source: Source,
    pub(super) dialect: Dialect,
    /// A word that shows why it is taken to be Windows-1252.
    pub(super) guessed_from: Option<String>,
    /// Is taken only while the encoding is open.
    census: Option<Census>,
}

struct Survey<'a> {
    options: &'a ReadOptions,
    spool: Spool,
    meter: Meter,
    /// Held while zstd is decoded, since one window may take half of the memory allowed.
    zstd_turn: Mutex<()>,
}

pub(super) fn run(
    locations: Vec<Location>,
    options: &ReadOptions,
    progress: &OnProgress,
) -> Result<Vec<Surveyed>, InputError> {
    let meter = Meter::new(locations.iter().map(Location::len).sum(), progress);
    let survey = Survey { options, spool: Spool::default(), meter, zstd_turn: ().into() };
    survey.read(survey.fetch(locations)?)
}

impl Survey<'_> {
    fn fetch(&self, locations: Vec<Location>) -> Result<Vec<Source>, InputError> {
        let threads = if locations.iter().any(Location::is_remote) { DOWNLOAD_THREADS } else { 1 };
        let last_pipe = locations.iter().rposition(Location::is_pipe);
        let mut room = self.options.copy_bytes.unwrap_or(COPY_BYTES);
        let planned = locations.into_iter().enumerate().map(|(index, location)| {
            let fits = location.is_remote() && location.len() <= room;
            room -= if fits { location.len() } else { 0 };
            // One program may fill several pipes, each only once the one before it is empty.
            let is_in_the_way = location.is_pipe() && Some(index) != last_pipe;
            (location, fits || is_in_the_way)
        });
        pipeline::map_on(threads, planned, |(location, copies), _| {
            location.fetch(copies, &self.spool, &self.meter)
        })
    }

    fn read(&self, sources: Vec<Source>) -> Result<Vec<Surveyed>, InputError> {
        // First blocks come first, so a file of the wrong kind is refused without reading the rest.
        let encoding = self.options.encoding.or(self.options.strict.then_some(Encoding::UTF_8));
        let mut files = pipeline::map(sources.into_iter(), |source, head| {
            let mut file = self.recognise(source, encoding, head)?;
            if file.source.is_seekable() {
                file.add(self.take_in(head, file.census.is_some()));
            }
            Ok(file)
        })?;

        let seekable = files.iter().enumerate().filter(|(_, file)| file.source.is_seekable());
        let blocks = seekable.flat_map(|(index, file)| {
            (1..file.source.block_count()).map(move |at| (index, file, at))
        });
        let blocks = pipeline::map(blocks, |(index, file, at), block| {
            file.source.read_block(at, block)?;
            Ok((index, self.take_in(block, file.census.is_some())))
        })?;
        blocks.into_iter().for_each(|(index, block)| files[index].add(block));

        let threads = STREAM_THREADS.min(pipeline::thread_count());
        let files = pipeline::map_on(threads, files.into_iter(), |file, buffer| {
            self.complete(file, buffer)
        })?;
        self.meter.advance(u64::MAX);
        Ok(files)
    }

    /// Peels off one layer after another, and leaves the first block in `head`.
    fn recognise(
        &self,
        mut source: Source,
        encoding: Option<Encoding>,
        head: &mut Vec<u8>,
    ) -> Result<Surveyed, InputError> {
        source.read_head(head)?;
        source.decoding.compression = Compression::of(head);
        let _turn = self.turn(&source);
        if source.decoding.compression.is_some() {
            source.read_head(head)?;
        }
        if let Some(dialect) = sniff::columnar(&source, head, self.options)? {
            if source.decoding.compression.is_some() {
                source.unpack(&self.spool)?;
            }
            return Ok(Surveyed { source, dialect, guessed_from: None, census: None });
        }
        let encoding = Encoding::of(head, encoding);
        source.decoding.encoding = encoding.unwrap_or_default();
        if source.decoding.encoding != Encoding::UTF_8 {
            source.read_head(head)?;
        }
        let mut dialect = sniff::dialect(&source, head, self.options)?;
        if dialect.format == Format::Ndjson {
            json_layout::settle(&mut source, &mut dialect, head, self.options)?;
        }
        // JSON has no legacy encodings.
        let census = (encoding.is_none() && dialect.format == Format::Csv).then(Census::default);
        Ok(Surveyed { source, dialect, guessed_from: None, census })
    }

    /// Reads what could not be read in parallel, and settles the encoding.
    fn complete(&self, mut file: Surveyed, buffer: &mut Vec<u8>) -> Result<Surveyed, InputError> {
        if !file.source.is_seekable() {
            self.read_through(&mut file, buffer)?;
        }
        match file.census.take().map_or(Verdict::Utf8, Census::verdict) {
            Verdict::Utf8 => Ok(file),
            Verdict::Windows1252 { example } => {
                let mut file =
                    self.recognise(file.source.afresh(), Some(Encoding::WINDOWS_1252), buffer)?;
                self.read_through(&mut file, buffer)?;
                Ok(Surveyed { guessed_from: Some(example), ..file })
            }
            Verdict::Unknown => Err(InputError::Unsupported {
                path: file.source.path,
                kind: "not UTF-8, and does not look like Windows-1252",
                remedy: "name its encoding with --encoding, such as windows-1250, windows-1251, \
                         windows-1252, macintosh or shift_jis",
            }),
        }
    }

    /// Follows the records too, so that one without end is refused before the rest is unpacked.
    fn read_through(&self, file: &mut Surveyed, text: &mut Vec<u8>) -> Result<(), InputError> {
        let _turn = self.turn(&file.source);
        let (mut reader, mut len, mut start) =
            (file.source.metered_reader(&self.meter)?, 0, file.dialect.start);
        let mut next_look = 0;
        text.clear();
        loop {
            let carried = text.len();
            let read = reader.by_ref().take(BLOCK_BYTES).read_to_end(text);
            let read = read.map_err(|error| file.source.failed(error))? as u64;
            if read > 0 || len == 0 {
                let block = &text[carried..];
                file.add((xxh3_128(block), file.census.is_some().then(|| Census::of(block))));
            }
            if len == 0 {
                text.drain(..text.len().min(start.offset as usize));
            }
            len += read;
            if read < BLOCK_BYTES {
                break;
            } else if text.len() < next_look {
                continue;
            }
            let whole = match file.dialect.format.is_columnar() {
                true => text.len(),
                false => split::whole_records(&file.source, file.dialect, start, text)?,
            };
            start = start.after(&text[..whole], file.dialect.line_end);
            text.drain(..whole);
            // So a long record is not searched again for each of its blocks.
            next_look = (2 * text.len()).min(MAX_RECORD_BYTES + 1);
        }
        file.source.len = len;
        Ok(())
    }

    fn take_in(&self, block: &[u8], takes_census: bool) -> (u128, Option<Census>) {
        self.meter.advance(block.len() as u64);
        (xxh3_128(block), takes_census.then(|| Census::of(block)))
    }

    fn turn(&self, source: &Source) -> Option<parking_lot::MutexGuard<'_, ()>> {
        (source.decoding.compression == Some(Compression::Zstd)).then(|| self.zstd_turn.lock())
    }
}

impl Surveyed {
    /// Adds the next block.
    fn add(&mut self, (hash, census): (u128, Option<Census>)) {
        self.source.hashes.push(hash);
        if let Some((own, next)) = self.census.as_mut().zip(census) {
            own.extend(next);
        }
    }
}
