//! Which row is the header, and where the data starts.

use std::sync::Arc;

use rowonce_load::input::Position;
use rowonce_rows::Type;

use crate::support::{Loaded, NULL, assert_says, csv, ndjson};

#[test]
fn text_above_values_is_the_header() {
    let loaded = csv("id,name\n1,Ada\n").infer();
    assert_eq!(loaded.columns(), "id:INT64,name:STRING");
    loaded.assert_rows(&[["1", "Ada"]]);
    assert_eq!(loaded.notes, [""; 0]);
}

#[test]
fn values_above_values_are_data() {
    let loaded = csv("1,Ada\n2,Bob\n").infer();
    assert_eq!(loaded.columns(), "column_1:INT64,column_2:STRING");
    loaded.assert_rows(&[["1", "Ada"], ["2", "Bob"]]);
    loaded.assert_note(&["line 1 is read as data", "--header"]);
}

#[test]
fn text_above_text_is_the_header_and_that_is_reported() {
    let files = csv("Ada,London\nBob,Paris\n");
    let loaded = files.infer();
    loaded.assert_rows(&[["Bob", "Paris"]]);
    loaded.assert_note(&["a.csv", "line 1 is read as the header", "--no-header"]);
    let loaded = files.with(|it| it.header = Some(false)).infer();
    loaded.assert_rows(&[["Ada", "London"], ["Bob", "Paris"]]);
}

#[test]
fn row_of_missing_values_is_not_a_header() {
    csv(",\n1,2\n")
        .with(|it| it.keep_empty_rows = true)
        .infer()
        .assert_rows(&[[NULL, NULL], ["1", "2"]]);
    let marked = csv("NA,NA\n1,2\n").with(|it| it.null_markers = vec!["NA".into()]);
    marked.infer().assert_rows(&[[NULL, NULL], ["1", "2"]]);
}

#[test]
fn row_of_years_needs_a_flag_unless_they_are_a_run() {
    let files = csv("country,1990,2024\nPeru,1.5,2.5\nChad,3.5,4.5\n");
    assert_says(files.infer_error(), &["line 1", "--header or --no-header"]);
    assert_says(files.load_error("a,b:FLOAT64,c:FLOAT64"), &["--header or --no-header"]);
    let loaded = files.with(|it| it.header = Some(true)).infer();
    assert_eq!(loaded.columns(), "country:STRING,1990:FLOAT64,2024:FLOAT64");

    let loaded = csv("country,2023,2024\nPeru,1.5,2.5\nChad,3.5,4.5\n").infer();
    assert_eq!(loaded.columns(), "country:STRING,2023:FLOAT64,2024:FLOAT64");
    loaded.assert_note(&["run of years", "--no-header"]);
}

#[test]
fn header_alone_gives_columns_and_no_rows() {
    let loaded = csv("id,name\n").infer();
    assert_eq!(loaded.columns(), "id:STRING,name:STRING");
    loaded.assert_rows::<2>(&[]);
}

#[test]
fn title_is_left_out_with_or_without_the_flag_that_skips_it() {
    for title in ["Sales\n\n", "Sales,,\n,,\n", "Sales\nPrinted,today\n"] {
        let files = csv(format!("{title}id,name,n\n1,Ada,5\n2,Bob,6\n"));
        let unasked = files.infer();
        unasked.assert_note(&["title", "line 3"]);
        for loaded in [unasked, files.with(|it| it.skip_leading_rows = Some(3)).infer()] {
            assert_eq!(loaded.columns(), "id:INT64,name:STRING,n:INT64");
            loaded.assert_rows(&[["1", "Ada", "5"], ["2", "Bob", "6"]]);
        }
    }
}

#[test]
fn skipping_only_the_title_finds_the_header_too() {
    for title in ["Sales", "name", "id,all sales"] {
        let files = csv(format!("{title}\nid,name\n1,Ada\n2,Bob\n"));
        let loaded = files.with(|it| it.skip_leading_rows = Some(1)).infer();
        assert_eq!(loaded.columns(), "id:INT64,name:STRING");
        loaded.assert_rows(&[["1", "Ada"], ["2", "Bob"]]);
    }
}

#[test]
fn header_above_rows_that_end_in_a_delimiter_is_not_a_title() {
    let files = csv("name,city\nAda,London,\nBob,Paris,\n").with(|it| {
        (it.header, it.skip_leading_rows, it.ignore_unknown_values) = (Some(true), Some(1), true);
    });
    files.infer().assert_rows(&[["Ada", "London"], ["Bob", "Paris"]]);
}

#[test]
fn one_column_of_decimal_commas_is_not_split_unasked() {
    let files = csv("price\n1,5\n2,5\n");
    assert_says(files.infer_error(), &["one column", "--delimiter"]);
    let files = files.with(|it| it.delimiter = Some(b';'));
    files.infer().assert_rows(&[["1.5"], ["2.5"]]);
}

#[test]
fn row_that_only_binding_would_take_for_the_header_needs_a_flag() {
    let files = csv("column_1\n1,2\n3,4\n").with(|it| it.skip_leading_rows = Some(1));
    assert_says(files.infer_error(), &["unclear", "--no-header"]);
    files.with(|it| it.header = Some(false)).infer().assert_rows(&[["1", "2"], ["3", "4"]]);
}

#[test]
fn leading_lines_of_ndjson_can_be_skipped() {
    let files = ndjson("exported today\n{\"id\":1}\n").with(|it| it.skip_leading_rows = Some(1));
    files.infer().assert_rows(&[["1"]]);
}

#[test]
fn header_that_names_no_column_of_the_table_needs_a_flag() {
    let files = csv("number,who\n1,Ada\n");
    assert_says(files.load_error("id:INT64,name"), &["names none", "--header", "--no-header"]);
    let loaded = files.with(|it| it.header = Some(true)).load("id:INT64,name");
    loaded.assert_rows(&[["1", "Ada"]]);
    loaded.assert_note(&["by position"]);
}

#[test]
fn header_that_comes_again_is_rejected_and_changes_no_type() {
    let loaded = csv("id,name\n1,Ada\n\u{feff}id,name\r\n2,Bob\n").infer();
    assert_eq!(loaded.columns(), "id:INT64,name:STRING");
    assert_eq!(loaded.rows, [["1", "Ada"], ["2", "Bob"]]);
    assert_says(&loaded.rejects[0], &["line 3", "header again"]);
}

/// A resumed load only binds, so binding must find the header that inference found.
#[test]
fn binding_alone_reads_the_rows_that_inference_saw() {
    let tops = [
        "id,name,n",
        "id,name,n",
        "ID,Name,N",
        "n,id,name",
        "id,id,id",
        "id,,",
        ",,",
        ",name,n",
        "id",
        "Sales",
        "Sales,,",
        "id,x.y,x/y",
        "name,2023,2024",
        "NA,NA,NA",
        "",
        "7,id,8",
        "a,b",
        "column_1,column_2,column_3",
    ];
    let mut read = 0;
    for seed in 0..1500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, mut numbers) = (rng.usize(1..=2), 100..);
        let mut content = || {
            let top = (0..rng.usize(..3)).map(|_| format!("{}\n", rng.choice(tops).unwrap()));
            let data =
                numbers.by_ref().take(6).map(|number| format!("{number},{number},{number}\n"));
            top.chain(data).collect::<String>()
        };
        let contents: Vec<_> = (0..count).map(|_| content()).collect();
        let header = rng.choice([None, None, None, Some(true), Some(false)]).unwrap();
        let skipped = rng.choice([None, None, Some(0), Some(1), Some(1), Some(2)]).unwrap();
        let files = contents[1..].iter().fold(csv(&contents[0]), |all, it| all.and("b.csv", it));
        let files = files.with(|it| (it.header, it.skip_leading_rows) = (header, skipped));
        let case = format!("seed {seed}: {contents:?}, header {header:?}, skipping {skipped:?}");

        let input = files.open().unwrap();
        let Ok(schema) = input.infer(Arc::new(|_| {})) else { continue };
        let resumed = files.try_load(&schema).unwrap_or_else(|error| panic!("{case}: {error}"));
        let first = Loaded::read(&input.bind(&schema).unwrap(), Position::default()).unwrap();
        assert_eq!((&first.rows, &first.rejects), (&resumed.rows, &resumed.rejects), "{case}");
        // Either would show that a row was the header to one pass and data to the other.
        assert!(resumed.rejects.iter().all(|it| it.error.column().is_none()), "{case}");
        for (index, field) in schema.fields().iter().enumerate() {
            let cells = || resumed.rows.iter().map(|row| &row[index]).filter(|cell| *cell != NULL);
            let is_numbers = cells().count() > 0 && cells().all(|it| it.parse::<i64>().is_ok());
            assert_eq!(field.kind == Type::Int64, is_numbers, "{case}");
        }
        read += 1;
    }
    assert!(read > 750, "only {read} cases were not refused");
}

#[test]
fn header_that_lacks_a_name_for_row_names_is_refused() {
    let files = csv("\"x\",\"y\"\n\"1\",1.5,7\n\"2\",2.5,8\n");
    for error in [files.infer_error(), files.load_error("x:FLOAT64,y:FLOAT64")] {
        assert_says(error, &["line 1", "row names", "--no-header --skip-leading-rows 1"]);
    }
    let files = files.with(|it| (it.header, it.skip_leading_rows) = (Some(false), Some(1)));
    files.load("row,x,y").assert_rows(&[["1", "1.5", "7"], ["2", "2.5", "8"]]);
}

#[test]
fn columns_that_pandas_has_numbered_are_not_taken_for_a_row() {
    for text in [",0\n0,5\n1,6\n", "0,1\n0.5,0.25\n1.5,2.0\n"] {
        assert_says(csv(text).infer_error(), &["line 1", "--header or --no-header"]);
        assert_eq!(csv(text).with(|it| it.header = Some(true)).infer().rows.len(), 2);
    }
    csv("0,1\n1,2.7\n").infer().assert_rows(&[["0", "1.0"], ["1", "2.7"]]);
}

#[test]
fn title_above_two_columns_of_text_is_not_taken_for_their_header() {
    let files = csv("Staff list,\n,\nName,City\nAda,London\nBob,Paris\n");
    assert_says(files.infer_error(), &["title", "--skip-leading-rows 3"]);
    let loaded = files.with(|it| it.skip_leading_rows = Some(3)).infer();
    assert_eq!(loaded.columns(), "Name:STRING,City:STRING");
    loaded.assert_rows(&[["Ada", "London"], ["Bob", "Paris"]]);
}

#[test]
fn a_first_row_whose_text_recurs_below_is_not_taken_for_the_header() {
    for text in ["Ada,unknown,UK\nBob,3,UK\nCy,4,UK\n", "536365A,Lamp,UK\n6,Cup,UK\n7,Mug,UK\n"] {
        assert_says(csv(text).infer_error(), &["line 1", "--header or --no-header"]);
    }
    assert_eq!(csv("id,kind\n1,kind\n2,name\n").infer().columns(), "id:INT64,kind:STRING");
}

#[test]
fn the_rows_to_skip_that_a_refusal_names_lead_to_the_real_header() {
    let report = "Sales report,,\nFrom:,2024-01-01,\nTo:,2024-01-31,\n\
                  name,qty,price\nA,1,2.5\nB,2,3.5\nC,2,3.5\n";
    assert_says(csv(report).infer_error(), &["--skip-leading-rows 4"]);
    let loaded = csv(report).with(|it| it.skip_leading_rows = Some(4)).infer();
    assert_eq!(loaded.columns(), "name:STRING,qty:INT64,price:FLOAT64");
    assert_says(csv("name\nSmith, John\nDoe, Jane\n").infer_error(), &["one column"]);
}

#[test]
fn ditto_marks_do_not_join_rows_between_commas() {
    let loaded = csv("id,name,note\n1,a,\"\n2,b,\"\n3,c,x\n").infer();
    assert_says(&loaded.rejects[0], &["line 2", "join 2 lines", "--quote ''"]);
    let address = csv("id,name,at\n1,a,\"Elm St\nBath, Avon, UK\"\n").infer();
    address.assert_rows(&[["1", "a", "Elm St\nBath, Avon, UK"]]);
}

#[test]
fn a_first_row_that_misses_a_number_is_not_taken_for_the_header() {
    for content in ["Ada,,London\nBob,5,Paris\nCy,6,Rome\n", "Ada,NA\nBob,5\nCy,6\n"] {
        assert_says(csv(content).infer_error(), &["--header or --no-header"]);
    }
    csv(",name\n0,Ada\n1,Bob\n").infer().assert_rows(&[["0", "Ada"], ["1", "Bob"]]);
}

#[test]
fn one_column_with_commas_is_refused_with_the_flag_that_keeps_it_whole() {
    let files = || csv("price\n1,5\n2,75\n3,25\n");
    assert_says(files().infer_error(), &["header of one column", "--delimiter", "title"]);
    assert_says(files().with(|it| it.header = Some(true)).infer_error(), &["--delimiter"]);
    let told = files().with(|it| it.delimiter = Some(b';'));
    told.infer().assert_rows(&[["1.5"], ["2.75"], ["3.25"]]);
}
