//! Any text is refused or read as a statement of LogMiner's, and survives as a value in one.
#![no_main]

use rowonce_replicate::source::oracle::redo::{Value, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let starts = [
        "",
        r#"insert into "S"."T"("A","B") values ("#,
        r#"update "S"."T" set "A" = "#,
        r#"delete from "S"."T" where "#,
    ];
    for sql in starts.map(|start| format!("{start}{text}")) {
        if let Err(error) = parse(&sql) {
            assert!(sql.is_char_boundary(error.offset));
        }
    }

    let expected = if text.is_empty() { Value::Null } else { Value::Text(text.into()) };
    let escaped = text.encode_utf16().map(|unit| format!("UNISTR('\\{unit:04X}')||"));
    let quoted = format!("'{}'", text.replace('\'', "''"));
    let sql = format!(r#"{}{quoted},{}'');"#, starts[1], escaped.collect::<String>());
    let statement = parse(&sql).expect("it is well formed");
    assert_eq!(statement.new, [("A", expected.clone()), ("B", expected)]);
});
