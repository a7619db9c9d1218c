//! ORDER BY, for more rows than memory holds.
//!
//! Each row becomes bytes that compare as the row should: its sort keys, then its values. Sorted
//! runs of them go to a temporary file, and are merged from there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_row::{RowConverter, SortField};
use arrow_schema::SortOptions;

/// What a row costs in memory besides its bytes.
const ROW_OVERHEAD: usize = 48;
const BATCH_BYTES: usize = 1 << 20;

type Row = Box<[u8]>;

pub(super) struct Sorter {
    options: Vec<SortOptions>,
    /// No more rows than this are ever asked for.
    most_rows: usize,
    memory_bytes: usize,
    converter: Option<RowConverter>,
    rows: Vec<Row>,
    bytes: usize,
    spill: Option<Arc<File>>,
    runs: Vec<Range<u64>>,
}

/// The rows in order.
pub(super) struct Sorted {
    keys: usize,
    converter: Option<RowConverter>,
    runs: Vec<Run>,
    /// The next row of each run that has one.
    heads: BinaryHeap<Reverse<(Row, usize)>>,
}

enum Run {
    Memory(std::vec::IntoIter<Row>),
    Spilled(BufReader<Part>),
}

/// A range of the file that all runs share.
struct Part(Arc<File>, Range<u64>);

impl Sorter {
    pub(super) fn new(options: Vec<SortOptions>, most_rows: u64, memory_bytes: usize) -> Self {
        let most_rows = most_rows.try_into().unwrap_or(usize::MAX);
        let (rows, runs) = (Vec::new(), Vec::new());
        Self {
            options,
            most_rows,
            memory_bytes,
            converter: None,
            rows,
            bytes: 0,
            spill: None,
            runs,
        }
    }

    pub(super) fn push(&mut self, keys: Vec<ArrayRef>, values: Vec<ArrayRef>) -> io::Result<()> {
        let columns: Vec<_> = keys.into_iter().map(with_nan_first).chain(values).collect();
        let converter = match &mut self.converter {
            Some(converter) => converter,
            none => {
                let options = self.options.iter().copied().chain(std::iter::repeat(<_>::default()));
                let fields = (columns.iter().zip(options)).map(|(array, how)| {
                    SortField::new_with_options(array.data_type().clone(), how)
                });
                none.insert(RowConverter::new(fields.collect()).map_err(io::Error::other)?)
            }
        };
        for row in &converter.convert_columns(&columns).map_err(io::Error::other)? {
            self.bytes += row.data().len() + ROW_OVERHEAD;
            self.rows.push(row.data().into());
        }
        if self.bytes > self.memory_bytes {
            self.sort();
            if self.bytes > self.memory_bytes / 2 {
                self.spill()?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Sorted> {
        self.sort();
        let files = self.spill.iter().cycle().cloned();
        let spilled = files.zip(self.runs).map(|(file, range)| BufReader::new(Part(file, range)));
        let runs = spilled.map(Run::Spilled).chain([Run::Memory(self.rows.into_iter())]).collect();
        let (keys, heads) = (self.options.len(), BinaryHeap::new());
        let mut sorted = Sorted { keys, converter: self.converter, runs, heads };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }

    fn sort(&mut self) {
        self.rows.sort_unstable();
        self.rows.truncate(self.most_rows);
        self.bytes = self.rows.iter().map(|row| row.len() + ROW_OVERHEAD).sum();
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.spill {
            Some(file) => file,
            None => self.spill.insert(tempfile::tempfile()?.into()),
        };
        let mut writer = BufWriter::new(&**file);
        for row in self.rows.drain(..) {
            writer.write_all(&row.len().to_le_bytes())?;
            writer.write_all(&row)?;
        }
        self.runs.push(self.runs.last().map_or(0, |run| run.end)..writer.stream_position()?);
        self.bytes = 0;
        Ok(())
    }
}

impl Sorted {
    /// The values of the next rows.
    pub(super) fn next(&mut self) -> io::Result<Option<Vec<ArrayRef>>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(Reverse((row, run))) = self.heads.pop()
        {
            bytes += row.len();
            rows.push(row);
            self.advance(run)?;
        }
        let Some(converter) = self.converter.as_ref().filter(|_| !rows.is_empty()) else {
            return Ok(None);
        };
        let parser = converter.parser();
        let columns = converter.convert_rows(rows.iter().map(|row| parser.parse(row)));
        Ok(Some(columns.map_err(io::Error::other)?.split_off(self.keys)))
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        let row = match &mut self.runs[run] {
            Run::Memory(rows) => rows.next(),
            Run::Spilled(file) if file.buffer().is_empty() && file.get_ref().1.is_empty() => None,
            Run::Spilled(file) => {
                let mut length = 0_usize.to_le_bytes();
                file.read_exact(&mut length)?;
                let mut row = vec![0; usize::from_le_bytes(length)];
                file.read_exact(&mut row)?;
                Some(row.into())
            }
        };
        self.heads.extend(row.map(|row| Reverse((row, run))));
        Ok(())
    }
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, left) = self;
        file.seek(SeekFrom::Start(left.start))?;
        let read = file.as_ref().take(left.end - left.start).read(buffer)?;
        left.start += read as u64;
        Ok(read)
    }
}

/// GoogleSQL puts NaN before every number, where Arrow puts only a NaN with its sign bit set.
fn with_nan_first(key: ArrayRef) -> ArrayRef {
    let Some(floats) = key.as_primitive_opt::<Float64Type>() else { return key };
    // Adding zero makes the two zeros equal.
    let place = |value: f64| if value.is_nan() { f64::NAN.copysign(-1.0) } else { value + 0.0 };
    Arc::new(floats.unary::<_, Float64Type>(place))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int64Type;
    use arrow_array::{Float64Array, Int64Array};

    use super::*;

    fn values(sorter: Sorter) -> Vec<i64> {
        let (mut sorted, mut values) = (sorter.finish().unwrap(), Vec::new());
        while let Some(columns) = sorted.next().unwrap() {
            values.extend(columns[0].as_primitive::<Int64Type>().values());
        }
        values
    }

    #[test]
    fn rows_beyond_its_memory_come_back_in_order() {
        let mut numbers: Vec<i64> = (0..20_000).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        for (most_rows, spills) in [(u64::MAX, true), (10, false)] {
            let mut sorter = Sorter::new(vec![SortOptions::default()], most_rows, 50_000);
            for part in numbers.chunks(333) {
                let column: ArrayRef = Arc::new(Int64Array::from(part.to_vec()));
                sorter.push(vec![column.clone()], vec![column]).unwrap();
            }
            assert_eq!(sorter.runs.len() > 10, spills);
            assert!(values(sorter).into_iter().eq((0..20_000).take(most_rows as usize)));
        }
    }

    #[test]
    fn null_comes_before_nan_and_nan_before_every_number() {
        let keys =
            Float64Array::from(vec![Some(0.0), Some(f64::NAN), None, Some(f64::NEG_INFINITY)]);
        let mut sorter = Sorter::new(vec![SortOptions::default()], 9, 1 << 20);
        sorter
            .push(vec![Arc::new(keys)], vec![Arc::new(Int64Array::from(vec![4, 2, 1, 3]))])
            .unwrap();
        assert_eq!(values(sorter), [1, 2, 3, 4]);
    }
}
