//! The parser of LogMiner's statements.

use rowonce_replicate::source::oracle::redo::{Function, Value, Verb, parse};

const SAMPLES: &[&str] = &[
    r#"insert into "S"."T"("A","B","C") values ('1',NULL,'it''s');"#,
    r#"update "S"."T" set "A" = '2', "B" = NULL where "A" = '1' and "B" IS NULL and ROWID = 'AAB';"#,
    r#"update "S"."T" a set a."A" = UNISTR('\D83D')||UNISTR('\DE00\\é') where a."A" = Unsupported Type;"#,
    r#"delete from "S"."T" where "D" = TO_DATE(' 2024-02-29 01:02:03', 'SYYYY-MM-DD HH24:MI:SS');"#,
    r#"insert into "S"."T"("A","B") values (EMPTY_BLOB(),"S"."POINT"(HEXTORAW('0a'), x.y(NULL)));"#,
    "DECLARE \n loc_c CLOB; \nBEGIN \n select \"C\" into loc_c from \"S\".\"T\" where \"A\" = '1' for update;",
];

fn text(text: &str) -> Value<'_> {
    Value::Text(text.into())
}

#[test]
fn o1_each_verb_is_read_with_or_without_alias_and_conditions() {
    let insert = parse(SAMPLES[0]).unwrap();
    assert_eq!((insert.verb, insert.schema, insert.table), (Verb::Insert, "S", "T"));
    assert_eq!(insert.new, [("A", text("1")), ("B", Value::Null), ("C", text("it's"))]);

    let update = parse(SAMPLES[1]).unwrap();
    assert_eq!(update.new, [("A", text("2")), ("B", Value::Null)]);
    assert_eq!(update.old, [("A", text("1")), ("B", Value::Null)]);
    let aliased = r#"update "S"."T" a set a."A" = '2', a."B" = NULL
        where a."A" = '1' and a."B" IS NULL and a.ROWID = 'AAB'"#;
    assert_eq!(parse(aliased).unwrap(), update);

    assert_eq!(parse(r#"update "S"."T" set "A" = '2';"#).unwrap().old, []);
    assert_eq!(parse(r#"delete from "S"."T";"#).unwrap().verb, Verb::Delete);
    let odd = parse(r#"delete from "a.b"."where" x where x."' and, =" = 'set "B"';"#).unwrap();
    assert_eq!((odd.schema, odd.table), ("a.b", "where"));
    assert_eq!(odd.old, [("' and, =", text("set \"B\""))]);
    let locate = parse(SAMPLES[5]).unwrap();
    assert_eq!((locate.verb, locate.old), (Verb::Locate, vec![("A", text("1"))]));
}

#[test]
fn o2_every_form_of_value_is_read() {
    let call = |function, text: &'static str| Value::Call(function, text.into(), None);
    for (written, value) in [
        ("''", Value::Null),
        ("''''", text("'")),
        ("'NULL'", text("NULL")),
        ("'a'',''b\n);'", text("a','b\n);")),
        (r"'\0041'", text(r"\0041")),
        (r"UNISTR('\D83D') || UNISTR('\DE00\\é''')||'x'", text("😀\\é'x")),
        ("HEXTORAW('0aff')", call(Function::HexToRaw, "0aff")),
        ("TO_DATE('d', 'f')", Value::Call(Function::ToDate, "d".into(), Some("f".into()))),
        ("TO_TIMESTAMP('t')", call(Function::ToTimestamp, "t")),
        ("TO_TIMESTAMP_TZ('t')", call(Function::ToTimestampTz, "t")),
        ("TO_DSINTERVAL('i')", call(Function::ToDsInterval, "i")),
        ("EMPTY_BLOB()", Value::Opaque),
        ("Unsupported Type", Value::Opaque),
        ("Unsupported", Value::Opaque),
        ("XMLTYPE('<a/>')", Value::Opaque),
    ] {
        let sql =
            format!(r#"update "S"."T" set "A" = {written} where "A" = {written} and "B" = '1';"#);
        let statement = parse(&sql).unwrap();
        assert_eq!([&statement.new[0].1, &statement.old[0].1], [&value; 2], "{written}");
    }
}

#[test]
fn o2_what_is_in_doubt_is_refused_without_being_quoted() {
    let nested = format!("{}'secret'{}", "f(".repeat(10_000), ")".repeat(10_000));
    for value in [
        "'secret's'",
        "'secret','b'",
        "'secret",
        "secret",
        r#"'secret', "A" = 'b'"#,
        r#"'secret'; delete from "S"."T""#,
        r"UNISTR('secret\00')",
        r"UNISTR('secret\+041')",
        r"UNISTR('secret\D83D')",
        &nested,
    ] {
        let insert = format!(r#"insert into "S"."T"("A") values ({value});"#);
        for sql in [insert, format!(r#"update "S"."T" set "A" = {value};"#)] {
            assert!(!parse(&sql).unwrap_err().to_string().contains("secret"));
        }
    }
    assert!(parse(r#"insert into "S"."T"("A","B") values ('1');"#).is_err());
}

#[test]
fn mutated_statements_are_refused_or_read_and_any_text_survives_quoting() {
    let pieces = ["'", "''", "\"", "(", ")", ",", "||", "\\", ";", "é", "😀", " and ", "NULL", "."];
    let (mut random, mut read) = (fastrand::Rng::with_seed(6), 0);
    for round in 0..20_000 {
        let mut chars: Vec<_> = SAMPLES[round % SAMPLES.len()].chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=chars.len());
            let end = chars.len().min(start + random.usize(..4));
            let piece = if random.bool() { pieces[random.usize(..pieces.len())] } else { "" };
            chars.splice(start..end, piece.chars());
        }
        let sql: String = chars.into_iter().collect();
        match parse(&sql) {
            Ok(_) => read += 1,
            Err(error) => assert!(sql.is_char_boundary(error.offset), "{sql}"),
        }
        let quoted = format!(r#"delete from "S"."T" where "A" = '{}';"#, sql.replace('\'', "''"));
        assert_eq!(parse(&quoted).unwrap().old, [("A", text(&sql))]);
    }
    assert!((1000..15_000).contains(&read), "{read}");
}
