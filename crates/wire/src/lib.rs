//! The messages of BigQuery Storage, Data Transfer, Datastream and Oracle NoSQL, and resource names.
//!
//! This crate does no I/O and knows no runtime. Google's messages are generated from `protos/`.

pub mod descriptor;
mod name;
pub mod nosql;
pub mod nson;
mod proto_rows;
mod status;
#[doc(hidden)]
pub mod time;

pub use generated::google::cloud::bigquery::datatransfer::v1 as transfer;
pub use generated::google::cloud::bigquery::storage::v1 as storage;
pub use generated::google::cloud::datastream::v1 as datastream;
pub use generated::google::cloud::location;
pub use generated::google::{longrunning, rpc};
#[doc(hidden)]
pub use generated::rowonce::{CancelTransferRunRequest, Unsupported};
pub use name::{DatasetName, NameError, StreamName, TableName};
pub use proto_rows::ProtoRows;
pub use rpc::Status;
pub use status::Code;
#[doc(hidden)]
pub use status::invalid;

/// The project of a name that has none, except at Google.
pub const DEFAULT_PROJECT: &str = "local";

/// The largest `AppendRowsRequest` that BigQuery accepts, in encoded bytes.
pub const MAX_REQUEST_BYTES: usize = 20 << 20;

/// An encoded `FileDescriptorSet` of all that the server speaks, with the files that those import.
#[doc(hidden)]
pub const DESCRIPTOR_SET: &[u8] = include_bytes!("generated/descriptors.bin");

#[allow(missing_docs, clippy::all)]
mod generated {
    pub(crate) mod rowonce {
        include!("generated/rowonce.rs");
    }

    pub(crate) mod google {
        /// The messages of `google.longrunning`.
        pub mod longrunning {
            include!("generated/google.longrunning.rs");
        }

        /// The status type that Google's APIs share.
        pub mod rpc {
            include!("generated/google.rpc.rs");
        }

        pub(crate) mod cloud {
            /// The messages of `google.cloud.location`.
            pub mod location {
                include!("generated/google.cloud.location.rs");
            }

            pub(crate) mod datastream {
                /// The messages of `google.cloud.datastream.v1`.
                pub mod v1 {
                    include!("generated/google.cloud.datastream.v1.rs");
                }
            }

            pub(crate) mod bigquery {
                pub(crate) mod datatransfer {
                    /// The messages of `google.cloud.bigquery.datatransfer.v1`.
                    pub mod v1 {
                        include!("generated/google.cloud.bigquery.datatransfer.v1.rs");
                    }
                }

                pub(crate) mod storage {
                    /// The messages of `google.cloud.bigquery.storage.v1`.
                    pub mod v1 {
                        include!("generated/google.cloud.bigquery.storage.v1.rs");
                    }
                }
            }
        }
    }
}
