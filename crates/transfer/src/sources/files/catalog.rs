//! What the sources of files say about themselves.

use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::{DataSource, DataSourceParameter as Parameter};

use super::TABLE;
use super::bucket::Service;
use crate::source::{Rules, describe, parameter};
use crate::sources::parameters::{count, flag, one_of, required, shaped, text};

const GOOGLE_DISPOSITIONS: [&str; 2] = ["APPEND", "MIRROR"];
const JOB_DISPOSITIONS: [&str; 2] = ["WRITE_APPEND", "WRITE_TRUNCATE"];

pub(super) fn bucket(service: Service) -> DataSource {
    let path = |description| Parameter {
        immutable: true,
        ..required(text(service.path_parameter(), "Files", description))
    };
    let endpoint = text("endpoint_url", "Endpoint", "The URL of a compatible store.");
    let key_id = text("access_key_id", "Access key ID", "The id of an access key or an HMAC key.");
    let key_id = shaped(key_id, "^[!-~]*$", "it is ASCII without spaces");
    let secret = text("secret_access_key", "Secret access key", "That key's secret.");
    match service {
        Service::CloudStorage => source(
            describe("google_cloud_storage", "Google Cloud Storage", "Loads a bucket's files.", 15),
            vec![
                path("gs://BUCKET/PATH, where * never crosses a slash."),
                endpoint,
                key_id,
                secret,
            ],
            &GOOGLE_DISPOSITIONS,
        ),
        Service::S3 => source(
            describe(
                "amazon_s3",
                "Amazon S3",
                "Loads the files of an S3 or compatible bucket.",
                60,
            ),
            vec![
                path("s3://BUCKET/PATH, where a lone * crosses slashes."),
                required(key_id),
                required(secret),
                endpoint,
                shaped(
                    text(
                        "region",
                        "Region",
                        "The bucket's region, which Amazon is otherwise asked.",
                    ),
                    "^[a-z0-9-]{0,40}$",
                    "it is a region such as eu-west-1",
                ),
            ],
            &JOB_DISPOSITIONS,
        ),
        Service::Azure => source(
            describe("azure_blob_storage", "Azure Blob Storage", "Loads a container's files.", 60),
            vec![
                shaped(
                    required(text("storage_account", "Storage account", "The account's name.")),
                    "^[a-z0-9]{3,24}$",
                    "it has 3 to 24 lower-case letters and digits",
                ),
                shaped(
                    required(text("container", "Container", "The container's name.")),
                    "^[a-z0-9$][a-z0-9-]{2,62}$",
                    "it has 3 to 63 lower-case letters, digits and hyphens",
                ),
                text("data_path", "Files", "A path in it, where a lone * crosses slashes."),
                required(text("sas_token", "SAS token", "It must allow reading and listing.")),
                endpoint,
            ],
            &JOB_DISPOSITIONS,
        ),
    }
}

pub(super) fn local() -> DataSource {
    let path = "Absolute, or relative to the files root. * never crosses a slash.";
    source(
        describe("local_files", "Local files", "Loads files of the server's machine.", 1),
        vec![required(text("data_path", "Files", path))],
        &[GOOGLE_DISPOSITIONS, JOB_DISPOSITIONS].concat(),
    )
}

pub(super) fn rules(service: Service) -> Rules {
    let (secret, addresses) = match service {
        Service::Azure => ("sas_token", &["endpoint_url", "storage_account"][..]),
        _ => ("secret_access_key", &["endpoint_url"][..]),
    };
    let addresses = addresses.iter().map(|&id| id.into()).collect();
    Rules { secrets: vec![secret.into()], addresses, ..Rules::default() }
}

fn source(described: DataSource, own: Vec<Parameter>, dispositions: &[&str]) -> DataSource {
    let table = "The table, which may hold {run_date} and end in a $ decorator.";
    let disposition = "Whether new files are added, or all files replace the rows.";
    let formats = ["CSV", "JSON", "AVRO", "PARQUET", "ARROW"];
    let shared = [
        required(text(TABLE, "Table", table)),
        one_of(text("write_disposition", "Write preference", disposition), dispositions),
        flag("delete_source_files", "Delete source files", "Deletes the files that a run loaded."),
        one_of(text("file_format", "File format", "How the files are written."), &formats),
        count("max_bad_records", "Bad records allowed", "How many one run may leave out."),
        flag("ignore_unknown_values", "Ignore unknown values", "Drops what has no column."),
    ];
    let parameters = own.into_iter().chain(shared).chain(of_csv()).chain(of_columnar()).collect();
    DataSource { parameters, ..described }
}

fn of_csv() -> [Parameter; 15] {
    let format =
        |id, name, example| text(id, name, &format!("In format elements, such as {example}."));
    let matching = text("source_column_match", "Column match", "How fields find their columns.");
    [
        text(
            "field_delimiter",
            "Field delimiter",
            r"One character, or \t. The default is a comma.",
        ),
        text("quote", "Quote character", "One character, or empty for none."),
        text("encoding", "Encoding", "Such as UTF8, ISO_8859_1 or UTF16LE."),
        count("skip_leading_rows", "Header rows", "The last of them names a new table's columns."),
        one_of(matching, &["POSITION", "NAME"]),
        flag("allow_quoted_newlines", "Allow quoted newlines", "The default is true."),
        flag("allow_jagged_rows", "Allow jagged rows", "Missing last fields are NULL."),
        flag("preserve_ascii_control_characters", "Keep control characters", "Allows NUL."),
        text("null_marker", "Null marker", "A field that means NULL."),
        parameter("null_markers", Type::List, "Null markers", "Several such fields."),
        text("time_zone", "Time zone", "That of a TIMESTAMP which names none."),
        format("date_format", "Date format", "DD.MM.YYYY"),
        format("datetime_format", "Datetime format", "DD.MM.YYYY HH24:MI"),
        format("time_format", "Time format", "HH24.MI.SS"),
        format("timestamp_format", "Timestamp format", "DD.MM.YYYY HH24:MI"),
    ]
}

fn of_columnar() -> [Parameter; 4] {
    let types = "Some of NUMERIC, BIGNUMERIC and STRING, with commas between them.";
    [
        text("decimal_target_types", "Decimal types", types),
        flag("use_avro_logical_types", "Use Avro's logical types", "The default is true."),
        flag("parquet_enum_as_string", "Parquet's ENUM as STRING", "The default is true."),
        flag("parquet_enable_list_inference", "Parquet's LIST as array", "The default is true."),
    ]
}
