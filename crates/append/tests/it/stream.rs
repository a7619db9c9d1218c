//! What each type of stream allows, and when its rows become visible.

use rowonce_append::stream::StreamKind::{Buffered, Committed, Default, Pending};
use rowonce_append::stream::{Stream, StreamError, StreamKind};
use rowonce_wire::Code;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;

use crate::script;

const CREATED: [StreamKind; 3] = [Committed, Pending, Buffered];

fn with_rows(kind: StreamKind, rows: u64) -> Stream {
    let mut stream = Stream::new(kind);
    stream.handle_append(None, rows).unwrap();
    stream
}

#[test]
fn append_is_taken_only_at_the_end() {
    for kind in CREATED {
        let mut stream = Stream::new(kind);
        assert_eq!(stream.handle_append(Some(0), 2), Ok(0..2));
        let before = stream.clone();
        for offset in [0, 1] {
            let taken = StreamError::OffsetTaken { offset, next: 2 };
            assert_eq!(stream.handle_append(Some(offset), 2), Err(taken));
        }
        let ahead = StreamError::OffsetAhead { offset: 3, next: 2 };
        assert_eq!(stream.handle_append(Some(3), 1), Err(ahead));
        assert_eq!(stream, before);
        assert_eq!(stream.handle_append(Some(2), 1), Ok(2..3));
        assert_eq!(stream.handle_append(None, 4), Ok(3..7));
    }
}

#[test]
fn append_needs_a_row_but_a_wrong_offset_outranks_that() {
    let mut stream = Stream::new(Committed);
    assert_eq!(stream.handle_append(Some(0), 0), Err(StreamError::NoRows));
    assert!(matches!(stream.handle_append(Some(1), 0), Err(StreamError::OffsetAhead { .. })));
}

#[test]
fn default_stream_takes_no_offsets_and_never_ends() {
    let mut stream = Stream::new(Default);
    assert_eq!(stream.handle_append(Some(0), 1), Err(StreamError::NotOnDefault));
    assert_eq!(stream.handle_finalize(), Err(StreamError::NotOnDefault));
    assert_eq!(stream.handle_append(None, 1), Ok(0..1));
}

#[test]
fn default_and_committed_rows_are_published_once_on_append() {
    for kind in [Default, Committed] {
        let mut stream = with_rows(kind, 2);
        assert_eq!(stream.poll_publish(), Some(0..2));
        assert_eq!(stream.poll_publish(), None);
        stream.handle_append(None, 1).unwrap();
        assert_eq!(stream.poll_publish(), Some(2..3));
    }
}

#[test]
fn flush_is_inclusive_and_never_goes_back() {
    let mut stream = with_rows(Buffered, 4);
    assert_eq!(stream.poll_publish(), None);
    stream.handle_flush(2).unwrap();
    assert_eq!(stream.poll_publish(), Some(0..3));
    for repeat in [2, 0] {
        stream.handle_flush(repeat).unwrap();
        assert_eq!(stream.poll_publish(), None);
    }
    assert_eq!(stream.handle_flush(4), Err(StreamError::FlushAhead { offset: 4, rows: 4 }));
    stream.handle_flush(3).unwrap();
    assert_eq!(stream.poll_publish(), Some(3..4));
}

#[test]
fn finalize_drops_a_buffered_tail() {
    let mut stream = with_rows(Buffered, 2);
    assert_eq!(stream.handle_finalize(), Ok(2));
    assert_eq!(stream.handle_flush(1), Err(StreamError::Finalized));
    assert_eq!(stream.poll_publish(), None);
}

#[test]
fn finalize_shuts_out_appends_and_may_be_repeated() {
    for kind in CREATED {
        let mut stream = with_rows(kind, 3);
        assert_eq!(stream.handle_finalize(), Ok(3));
        for offset in [None, Some(0), Some(3)] {
            assert_eq!(stream.handle_append(offset, 1), Err(StreamError::Finalized));
        }
        assert_eq!(stream.handle_finalize(), Ok(3));
    }
}

#[test]
fn pending_rows_are_published_by_one_commit_after_finalize() {
    let mut stream = with_rows(Pending, 3);
    assert_eq!(stream.handle_commit(), Err(StreamError::NotFinalized));
    stream.handle_finalize().unwrap();
    assert_eq!(stream.poll_publish(), None);
    stream.handle_commit().unwrap();
    assert_eq!(stream.poll_publish(), Some(0..3));

    stream.handle_finalize().unwrap();
    assert_eq!(stream.handle_commit(), Err(StreamError::AlreadyCommitted));
    assert_eq!(stream.poll_publish(), None);
}

#[test]
fn only_buffered_streams_flush_and_only_pending_ones_commit() {
    for found in [Default, Committed, Pending] {
        let wrong = StreamError::WrongKind { needed: Buffered, found };
        assert_eq!(with_rows(found, 1).handle_flush(0), Err(wrong));
    }
    for found in [Default, Committed, Buffered] {
        let wrong = StreamError::WrongKind { needed: Pending, found };
        assert_eq!(with_rows(found, 1).handle_commit(), Err(wrong));
    }
}

#[test]
fn stored_state_stays_readable() {
    let stored = r#"{"kind":"buffered","phase":"open","rows":3,"visible":2,"published":2}"#;
    let mut stream: Stream = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_string(&stream).unwrap(), stored);
    stream.handle_flush(2).unwrap();
    assert_eq!(stream.poll_publish(), Some(2..3));
}

#[test]
fn refusals_have_the_codes_that_clients_match_on() {
    let cases = [
        (
            StreamError::OffsetTaken { offset: 0, next: 2 },
            (Code::AlreadyExists, Some(Cause::OffsetAlreadyExists)),
        ),
        (
            StreamError::OffsetAhead { offset: 5, next: 2 },
            (Code::OutOfRange, Some(Cause::OffsetOutOfRange)),
        ),
        (StreamError::FlushAhead { offset: 5, rows: 2 }, (Code::OutOfRange, None)),
        (StreamError::NoRows, (Code::InvalidArgument, None)),
        (StreamError::Finalized, (Code::InvalidArgument, Some(Cause::StreamFinalized))),
        (StreamError::NotOnDefault, (Code::InvalidArgument, Some(Cause::InvalidStreamType))),
        (StreamError::NotFinalized, (Code::InvalidArgument, Some(Cause::InvalidStreamState))),
    ];
    for (error, expected) in cases {
        let status = error.to_status(&script::stream("s"));
        assert_eq!((status.code(), status.cause()), expected);
    }
}

#[test]
fn offset_error_ends_with_the_received_offset() {
    let name = script::stream("s");
    let error = StreamError::OffsetTaken { offset: 0, next: 2 };
    let text = "The offset is within stream, expected offset 2, received 0";
    assert_eq!(error.to_storage_error(&name).error_message, text);
    assert_eq!(error.to_storage_error(&name).entity, name.to_string());
    assert_eq!(error.to_status(&name).message, format!("{text} Entity: {name}"));
}
