//! Rows as a source hands them over: all their cells in one buffer.

const NULL: u32 = 1 << 31;

/// Rows of cells. A cell is NULL, or its value as text that [`rowonce_rows::value`] reads; BYTES are
/// as they are. A value must have the very same text from a snapshot and from the log.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    data: Vec<u8>,
    /// Where each cell ends in the data, with a bit for NULL.
    cells: Vec<u32>,
    /// Where each row ends among the cells.
    rows: Vec<u32>,
    /// How many values were clamped or made NULL, since BigQuery cannot hold them.
    pub adjusted: u64,
}

/// One row of [`Rows`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    data: &'a [u8],
    start: u32,
    cells: &'a [u32],
}

impl Rows {
    /// Whether a copy should hand these on before it reads more.
    pub fn is_full_piece(&self) -> bool {
        self.byte_len() >= 1 << 20
    }

    /// Adds a NULL to the open row.
    #[inline]
    pub fn push_null(&mut self) {
        self.cells.push(self.end() | NULL);
    }

    /// Adds a value to the open row.
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.push_with(|data| data.extend_from_slice(value));
    }

    /// Adds the value that `write` appends to the buffer.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let outcome = write(&mut self.data);
        self.cells.push(self.end());
        outcome
    }

    /// Closes the open row, and returns its index.
    #[inline]
    pub fn end_row(&mut self) -> usize {
        self.rows.push(self.cells.len() as u32);
        self.rows.len() - 1
    }

    /// Forgets the cells of the open row.
    pub fn drop_open_row(&mut self) {
        self.cells.truncate(self.rows.last().map_or(0, |&end| end as usize));
        self.data.truncate(self.cells.last().map_or(0, |end| (end & !NULL) as usize));
    }

    /// How many rows are closed.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The memory that they take.
    pub fn byte_len(&self) -> usize {
        self.data.len() + 4 * (self.cells.len() + self.rows.len())
    }

    /// The closed row with this index.
    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        let first = index.checked_sub(1).map_or(0, |before| self.rows[before] as usize);
        let start = first.checked_sub(1).map_or(0, |before| self.cells[before] & !NULL);
        Row { data: &self.data, start, cells: &self.cells[first..self.rows[index] as usize] }
    }

    /// The closed rows.
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    #[inline]
    fn end(&self) -> u32 {
        let end = u32::try_from(self.data.len()).ok().filter(|&end| end < NULL);
        end.expect("a source hands rows over long before they take 2 GiB")
    }
}

impl<'a> Row<'a> {
    /// The value of a cell. NULL, and a cell that the row lacks, have none.
    #[inline]
    pub fn get(&self, cell: usize) -> Option<&'a [u8]> {
        let end = *self.cells.get(cell).filter(|&end| end & NULL == 0)?;
        let start = cell.checked_sub(1).map_or(self.start, |before| self.cells[before] & !NULL);
        Some(&self.data[start as usize..end as usize])
    }

    /// Its cells.
    pub fn iter(self) -> impl Iterator<Item = Option<&'a [u8]>> {
        (0..self.cells.len()).map(move |cell| self.get(cell))
    }
}
