//! GEOGRAPHY, as WKT or GeoJSON.

use super::cursor::Cursor;
use super::{ValueError, check_json, parse_float64};
use crate::json::syntax::{Malformed, Source};

const MAX_COLLECTION_DEPTH: usize = 32;
const COLLECTION: &str = "GeometryCollection";
/// Each shape, and how many levels of lists lie around its positions.
const SHAPES: [(&str, usize); 6] = [
    ("Point", 0),
    ("MultiPoint", 1),
    ("LineString", 1),
    ("MultiLineString", 2),
    ("Polygon", 2),
    ("MultiPolygon", 3),
];

/// Checks the syntax and the coordinate ranges of a two-dimensional WKT or GeoJSON geometry.
///
/// Collections nest at most 32 deep. Topology, such as edges that cross, is not checked.
pub fn check_geography(text: &[u8]) -> Result<(), ValueError> {
    let text = text.trim_ascii();
    if text.starts_with(b"{") {
        check_json(text).map_err(|_| ValueError::Geography)?;
        return geojson(Source::document(text), 0, 0).map_err(|Invalid(error)| error);
    }
    let mut cursor = Cursor::new(text, ValueError::Geography);
    wkt(&mut cursor, 0)?;
    cursor.finish()
}

fn wkt(cursor: &mut Cursor, depth: usize) -> Result<(), ValueError> {
    skip_space(cursor);
    let name = cursor.take_while(u8::is_ascii_alphabetic);
    let is = |shape: &str| name.eq_ignore_ascii_case(shape.as_bytes());
    if is(COLLECTION) {
        cursor.require(depth < MAX_COLLECTION_DEPTH)?;
        return wkt_list(cursor, &mut |cursor| wkt(cursor, depth + 1));
    }
    match SHAPES.into_iter().find(|(shape, _)| is(shape)).ok_or(cursor.error)? {
        ("Point", _) => wkt_point(cursor),
        // The parentheses around each of its points are optional.
        ("MultiPoint", _) => wkt_list(cursor, &mut |cursor| match cursor.rest.trim_ascii_start() {
            [b'(' | b'E' | b'e', ..] => wkt_point(cursor),
            _ => wkt_positions(cursor, 0),
        }),
        (_, levels) => wkt_positions(cursor, levels),
    }
}

fn wkt_point(cursor: &mut Cursor) -> Result<(), ValueError> {
    let mut first = true;
    wkt_list(cursor, &mut |cursor| {
        cursor.require(std::mem::take(&mut first))?;
        wkt_positions(cursor, 0)
    })
}

fn wkt_positions(cursor: &mut Cursor, levels: usize) -> Result<(), ValueError> {
    if levels > 0 {
        return wkt_list(cursor, &mut |cursor| wkt_positions(cursor, levels - 1));
    }
    [180.0, 90.0].into_iter().try_for_each(|limit| {
        skip_space(cursor);
        coordinate(cursor.take_while(|b| b.is_ascii_digit() || b"+-.eE".contains(b)), limit)
    })
}

/// Reads `EMPTY`, or items between parentheses and commas.
fn wkt_list(
    cursor: &mut Cursor,
    item: &mut dyn FnMut(&mut Cursor) -> Result<(), ValueError>,
) -> Result<(), ValueError> {
    skip_space(cursor);
    if !cursor.eat(b'(') {
        let word = cursor.take_while(u8::is_ascii_alphabetic);
        return cursor.require(word.eq_ignore_ascii_case(b"EMPTY"));
    }
    loop {
        item(cursor)?;
        skip_space(cursor);
        if !cursor.eat(b',') {
            return cursor.expect(b')');
        }
    }
}

fn skip_space(cursor: &mut Cursor) {
    cursor.take_while(u8::is_ascii_whitespace);
}

fn coordinate(text: &[u8], limit: f64) -> Result<(), ValueError> {
    let degrees = parse_float64(text).map_err(|_| ValueError::Geography)?;
    if degrees.abs() <= limit { Ok(()) } else { Err(ValueError::Coordinates) }
}

/// Lets `?` turn a JSON syntax error into a GEOGRAPHY one.
struct Invalid(ValueError);

const INVALID: Invalid = Invalid(ValueError::Geography);

impl From<Malformed> for Invalid {
    fn from(_: Malformed) -> Self {
        INVALID
    }
}

fn geojson(source: Source, at: usize, depth: usize) -> Result<(), Invalid> {
    let name = member(source, at, b"\"type\"")?;
    let name = &source.bytes[name..source.skip_value(name)?];
    let [b'"', name @ .., b'"'] = name else { return Err(INVALID) };
    if name == COLLECTION.as_bytes() && depth < MAX_COLLECTION_DEPTH {
        let geometries = member(source, at, b"\"geometries\"")?;
        return elements(source, geometries, &mut |at| geojson(source, at, depth + 1));
    }
    let (_, levels) = SHAPES.into_iter().find(|shape| shape.0.as_bytes() == name).ok_or(INVALID)?;
    let coordinates = member(source, at, b"\"coordinates\"")?;
    match (source.byte(coordinates), source.byte(source.skip_space(coordinates + 1))) {
        (b'[', b']') => Ok(()),
        _ => geojson_positions(source, coordinates, levels),
    }
}

fn geojson_positions(source: Source, at: usize, levels: usize) -> Result<(), Invalid> {
    if levels > 0 {
        return elements(source, at, &mut |at| geojson_positions(source, at, levels - 1));
    }
    let mut limits = [180.0, 90.0].into_iter();
    elements(source, at, &mut |at| {
        let number = &source.bytes[at..source.skip_scalar(at)?];
        coordinate(number, limits.next().ok_or(INVALID)?).map_err(Invalid)
    })?;
    limits.next().map_or(Ok(()), |_| Err(INVALID))
}

/// Where the value of the object's first member with this key starts.
fn member(source: Source, object: usize, quoted_key: &[u8]) -> Result<usize, Invalid> {
    let (mut at, mut more) = (source.skip_space(object + 1), source.byte(object) == b'{');
    while more {
        let value = source.skip_key(at)?;
        if source.bytes[at..].starts_with(quoted_key) {
            return Ok(value);
        }
        (at, more) = source.after_item(source.skip_value(value)?, b'}')?;
    }
    Err(INVALID)
}

fn elements(
    source: Source,
    array: usize,
    element: &mut dyn FnMut(usize) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    if source.byte(array) != b'[' {
        return Err(INVALID);
    }
    let mut at = source.skip_space(array + 1);
    let mut more = source.byte(at) != b']';
    while more {
        element(at)?;
        (at, more) = source.after_item(source.skip_value(at)?, b']')?;
    }
    Ok(())
}
