//! Turns `protos/` into the committed Rust and descriptors of the wire crate.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use prost_build::Module;

const TYPED: [&str; 6] = [
    "google/cloud/bigquery/datatransfer/v1/datatransfer.proto",
    "google/cloud/bigquery/storage/v1/storage.proto",
    "google/cloud/datastream/v1/datastream.proto",
    "google/cloud/location/locations.proto",
    "google/rpc/error_details.proto",
    "rowonce/transfer.proto",
];
/// These are only described, for reflection. The server needs no types of their own.
const OTHERS: [&str; 2] =
    ["google/cloud/bigquery/storage/v1beta2/storage.proto", "grpc/health/v1/health.proto"];
const OUTPUT: &str = "crates/wire/src/generated";

pub(crate) fn run(check: bool) -> Result<()> {
    let (wanted, found) = (generate()?, committed()?);
    if check {
        ensure!(wanted == found, "{OUTPUT} differs from protos/; run `cargo xtask codegen`");
        return Ok(());
    }
    found.keys().try_for_each(fs::remove_file)?;
    Ok(wanted.iter().try_for_each(|(path, code)| fs::write(path, code))?)
}

fn generate() -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let files = protox::compile(TYPED, ["protos"])?.file.into_iter();
    // HTTP rules are read from the descriptors.
    let files = files.filter(|file| file.package() != "google.api");
    let requests = files.map(|file| (Module::from_protobuf_package_name(file.package()), file));
    let modules = prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .enable_type_names()
        .type_name_domain(["."], "type.googleapis.com")
        // Two types are written by hand; their modules say why.
        .extern_path(".google.cloud.bigquery.storage.v1.ProtoRows", "crate::ProtoRows")
        .extern_path(".google.protobuf.DescriptorProto", "crate::descriptor::DescriptorProto")
        .generate(requests.collect())?;
    let path = |module: Module| Path::new(OUTPUT).join(module.to_file_name_or("_"));
    let code = modules.into_iter().map(|(module, code)| (path(module), code.into_bytes()));
    Ok(code.chain([(Path::new(OUTPUT).join("descriptors.bin"), descriptor_set()?)]).collect())
}

fn descriptor_set() -> Result<Vec<u8>> {
    let mut compiler = protox::Compiler::new(["protos"])?;
    compiler.include_imports(true).open_files(TYPED)?.open_files(OTHERS)?;
    Ok(compiler.encode_file_descriptor_set())
}

fn committed() -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let read = |path: PathBuf| Ok((path.clone(), fs::read(path)?));
    fs::read_dir(OUTPUT)?.map(|entry| read(entry?.path())).collect()
}
