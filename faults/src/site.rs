//! The servers, the nodes, and the links between them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rowonce_testbed::{Link, Minio, Postgres};

use crate::disk::Disk;
use crate::history::{Event, History};
use crate::node::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Cluster,
    Embedded,
}

pub(crate) struct Site {
    pub(crate) nodes: Mutex<Vec<Node>>,
    /// What clients connect to. Each connection goes to the next node.
    pub(crate) balancer: Link,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) disk: Option<Disk>,
    pub(crate) folder: PathBuf,
    binary: PathBuf,
}

pub(crate) struct Cluster {
    /// Holds the store, and also the database that is replicated.
    pub(crate) postgres: Postgres,
    minio: Minio,
    variables: Vec<(&'static str, String)>,
    /// For each node, to PostgreSQL and to the bucket.
    pub(crate) links: Vec<[Link; 2]>,
}

impl Site {
    pub(crate) fn start(binary: &Path, kind: Kind, folder: &Path, seconds: u64) -> Result<Self> {
        fs::create_dir_all(folder.join("files"))?;
        let disk =
            (kind == Kind::Embedded).then(|| Disk::mount(&folder.join("data"), 128 + seconds));
        let left_out = |error: &anyhow::Error| eprintln!("Left out: the full disk ({error})");
        let site = Self {
            nodes: Mutex::default(),
            balancer: Link::to(&[]),
            cluster: (kind == Kind::Cluster).then(Cluster::start),
            disk: disk.and_then(|disk| disk.inspect_err(left_out).ok()),
            folder: folder.into(),
            binary: binary.into(),
        };
        (0..if kind == Kind::Cluster { 3 } else { 2 })
            .try_for_each(|node| site.start_node(node))?;
        Ok(site)
    }

    /// In the place of the node with this number, if there is one.
    pub(crate) fn start_node(&self, number: usize) -> Result<()> {
        let mut command = self.command(number);
        command.stderr(File::options().create(true).append(true).open(self.log(number))?);
        let (node, mut nodes) = (Node::start(command)?, self.nodes.lock());
        match nodes.get_mut(number) {
            Some(old) => *old = node,
            None => nodes.push(node),
        }
        self.balancer.retarget(&nodes.iter().map(|node| node.port).collect::<Vec<_>>());
        Ok(())
    }

    /// Writes down what a node's process can tell only before it is killed.
    pub(crate) fn examine(&self, node: usize, history: &History) -> Result<()> {
        let running = &mut self.nodes.lock()[node];
        history.record(match (running.resident_kib(), running.process.try_wait()?) {
            (_, Some(status)) => Event::Broken(format!("node {node} ended by itself: {status}")),
            (kib, None) => Event::Memory { node, mib: kib.context("/proc has no VmHWM")? >> 10 },
        });
        Ok(())
    }

    pub(crate) fn log(&self, number: usize) -> PathBuf {
        self.folder.join(format!("node{number}.log"))
    }

    /// The binary, set up as the node with this number.
    pub(crate) fn command(&self, number: usize) -> Command {
        let own = || Command::new(&self.binary);
        let mut command = self.disk.as_ref().map_or_else(own, |disk| disk.command(&self.binary));
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("ROWONCE_FILES_ROOT", self.folder.join("files"));
        command.env("ROWONCE_DATA", self.folder.join("data"));
        if let Some(cluster) = &self.cluster {
            let [postgres, minio] = cluster.links[number].each_ref().map(Link::port);
            command.envs(cluster.minio.variables()).envs(cluster.variables.clone());
            command.env("ROWONCE_DATA", self.folder.join(format!("data{number}")));
            command.env("ROWONCE_STORE", format!("postgres://postgres@127.0.0.1:{postgres}/store"));
            command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{minio}"));
        }
        command
    }
}

impl Cluster {
    fn start() -> Self {
        // Logging in by SCRAM is slow in a debug build.
        let postgres =
            Postgres::builder().setting("fsync", "on").access_rule("host all all all trust");
        let (postgres, minio) = (postgres.start(), Minio::start());
        postgres.sql("postgres", "CREATE DATABASE store; CREATE DATABASE source");
        let variables = vec![
            ("ROWONCE_BUCKET", format!("s3://{}", minio.create_bucket())),
            ("ROWONCE_SECRET_KEY", "the key of a harness, which hides nothing".into()),
        ];
        let links =
            (0..3).map(|_| [Link::to(&[postgres.port()]), Link::to(&[minio.port()])]).collect();
        Self { postgres, minio, variables, links }
    }
}
