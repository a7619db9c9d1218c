//! What is compared with what, and by how much rowonce has to win.

use anyhow::{Result, ensure};

use crate::Workload::{self, Events, Messy, Orders, Wide};
use crate::sides::peers::StructEncoder;
use crate::sides::{Input, Side, ours, peers, writer};
use crate::structs;

/// One row of the table in `docs/performance.md`.
#[derive(Debug)]
pub struct Target {
    /// The row's number.
    pub row: u8,
    /// What is measured.
    pub path: &'static str,
    /// What it is measured against.
    pub peer: &'static str,
    /// The ratio is the geometric mean over these.
    pub workloads: &'static [Workload],
    /// The least acceptable ratio of rowonce's rate to the best peer's.
    pub must: f64,
    /// The ratio that tuning aims at. Missing it fails nothing.
    pub goal: Option<f64>,
    sides: MakeSides,
}

type MakeSides = fn(&Input) -> Result<Vec<Box<dyn Side>>>;

/// The sides of one target on one workload, known to produce the same rows.
pub struct Contest {
    /// rowonce, then its peers.
    pub sides: Vec<Box<dyn Side>>,
    /// How many parts the input has.
    pub parts: usize,
    /// How many rows each has.
    pub rows_per_part: usize,
}

/// The targets that need no disk and no network.
pub const TARGETS: &[Target] = &[
    Target {
        row: 1,
        path: "serde struct",
        peer: "prost",
        workloads: TIDY,
        must: 1.7,
        goal: Some(2.5),
        sides: from_structs,
    },
    Target {
        row: 3,
        path: "NDJSON, reflection",
        peer: "prost-reflect",
        workloads: TIDY,
        must: 12.0,
        goal: Some(20.0),
        sides: reflection,
    },
    Target {
        row: 4,
        path: "NDJSON",
        peer: "serde_json + prost, or arrow-json",
        workloads: TIDY,
        must: 3.3,
        goal: Some(5.0),
        sides: from_ndjson,
    },
    Target {
        row: 5,
        path: "NDJSON, messy",
        peer: "serde_json + prost, or arrow-json",
        workloads: &[Messy],
        must: 1.8,
        goal: Some(3.0),
        sides: from_ndjson,
    },
    Target {
        row: 6,
        path: "CSV",
        peer: "arrow-csv",
        // arrow-csv cannot read the nested columns of orders.
        workloads: &[Events, Wide],
        must: 1.5,
        goal: Some(2.3),
        sides: from_csv,
    },
    Target {
        row: 7,
        path: "protobuf to Arrow",
        peer: "prost-reflect",
        workloads: TIDY,
        must: 6.0,
        goal: Some(12.0),
        sides: to_arrow,
    },
    Target {
        row: 14,
        path: "a struct's write",
        peer: "its encoding alone",
        workloads: TIDY,
        must: 1.0 / 1.3,
        goal: None,
        sides: writes,
    },
];

impl Target {
    /// Row 2. Its peer is slow to build, so `benches/bigquery` supplies it from outside the workspace.
    pub const fn against<Peer: StructEncoder>() -> Self {
        Self {
            row: 2,
            path: "serde struct",
            peer: Peer::NAME,
            workloads: TIDY,
            must: 3.0,
            goal: Some(5.0),
            sides: from_same_structs::<Peer>,
        }
    }

    /// Prepares `parts` requests' worth of input, and fails unless all sides agree on every row.
    pub fn contest(&self, workload: Workload, parts: usize) -> Result<Contest> {
        let input = Input::new(workload, parts);
        let rows_per_part = input.rows_per_part;
        let mut sides = (self.sides)(&input)?;
        for part in 0..parts {
            let expected = sides[0].rows(part)?;
            ensure!(expected.num_rows() == rows_per_part, "rowonce lost rows of {workload:?}");
            for peer in &mut sides[1..] {
                let same = peer.rows(part)? == expected;
                ensure!(same, "{} and rowonce disagree on {workload:?}", peer.name());
            }
        }
        Ok(Contest { sides, parts, rows_per_part })
    }
}

const TIDY: &[Workload] = &[Events, Orders, Wide];

fn from_structs(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    use structs::{Event, EventMessage, Order, OrderMessage, WideMessage};
    Ok(match input.workload {
        Events | Messy => {
            vec![ours::structs::<Event>(input)?, peers::prost::<EventMessage>(input)?]
        }
        Orders => vec![ours::structs::<Order>(input)?, peers::prost::<OrderMessage>(input)?],
        Wide => vec![ours::structs::<structs::Wide>(input)?, peers::prost::<WideMessage>(input)?],
    })
}

fn from_same_structs<Peer: StructEncoder>(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    use structs::{Event, Order};
    let sides = match input.workload {
        Events | Messy => [ours::structs::<Event>, peers::structs::<Peer, Event>],
        Orders => [ours::structs::<Order>, peers::structs::<Peer, Order>],
        Wide => [ours::structs::<structs::Wide>, peers::structs::<Peer, structs::Wide>],
    };
    sides.into_iter().map(|side| side(input)).collect()
}

fn reflection(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    Ok(vec![ours::ndjson(input)?, peers::prost_reflect(input)?])
}

fn from_ndjson(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    let typed = match input.workload {
        Events | Messy => peers::serde_json_and_prost::<structs::EventMessage>,
        Orders => peers::serde_json_and_prost::<structs::OrderMessage>,
        Wide => peers::serde_json_and_prost::<structs::WideMessage>,
    };
    Ok(vec![ours::ndjson(input)?, typed(input)?, peers::arrow_json(input)?])
}

fn from_csv(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    Ok(vec![ours::csv(input)?, peers::arrow_csv(input)?])
}

fn to_arrow(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    Ok(vec![ours::decoder(input)?, peers::prost_reflect_decoder(input)?])
}

fn writes(input: &Input) -> Result<Vec<Box<dyn Side>>> {
    use writer::{encoding_alone, writing};
    let sides = match input.workload {
        Events | Messy => [writing::<structs::Event>, encoding_alone::<structs::Event>],
        Orders => [writing::<structs::Order>, encoding_alone::<structs::Order>],
        Wide => [writing::<structs::Wide>, encoding_alone::<structs::Wide>],
    };
    sides.into_iter().map(|side| side(input)).collect()
}
