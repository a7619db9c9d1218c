//! What is compared with what, and by how much rowonce has to win.

use anyhow::{Result, ensure};
use rowonce_rows::Plan;

use crate::Workload::{self, Events, Messy, Orders, Wide};
use crate::sides::{Input, Side, ours, peers, writer};
use crate::structs;

/// One row of the table in `docs/benchmarks.md`.
#[derive(Debug)]
pub struct Target {
    /// The row's number.
    pub row: u8,
    /// What is measured.
    pub path: &'static str,
    /// The ratio is the geometric mean over these.
    pub workloads: &'static [Workload],
    /// The least acceptable ratio of rowonce's rate to the best peer's.
    pub must: f64,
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
    Target { row: 1, path: "serde struct", workloads: TIDY, must: 1.7, sides: from_structs },
    Target { row: 3, path: "NDJSON, reflection", workloads: TIDY, must: 12.0, sides: reflection },
    Target { row: 4, path: "NDJSON", workloads: TIDY, must: 3.3, sides: from_ndjson },
    Target { row: 5, path: "NDJSON, messy", workloads: &[Messy], must: 1.8, sides: from_ndjson },
    // arrow-csv cannot read the nested columns of orders.
    Target { row: 6, path: "CSV", workloads: &[Events, Wide], must: 1.5, sides: from_csv },
    Target { row: 7, path: "protobuf to Arrow", workloads: TIDY, must: 6.0, sides: to_arrow },
    Target { row: 14, path: "a struct's write", workloads: TIDY, must: 1.0 / 1.3, sides: writes },
];

impl Target {
    /// Prepares `parts` requests' worth of input, and fails unless all sides agree on every row.
    pub fn contest(&self, workload: Workload, parts: usize) -> Result<Contest> {
        let rows_per_part = match workload {
            Events | Messy => 10_000,
            Orders => 4_000,
            Wide => 1_250,
        };
        let input = Input { workload, plan: Plan::new(&workload.schema()), parts, rows_per_part };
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
