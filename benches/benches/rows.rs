//! Criterion's view of each side alone. For ratios, which need the sides interleaved, run `ratios`.

use criterion::{Criterion, Throughput};
use rowonce_benches::TARGETS;

fn main() {
    let mut criterion = Criterion::default().sample_size(30).configure_from_args();
    for target in TARGETS {
        for &workload in target.workloads {
            let contest = target.contest(workload, 4).expect("the sides agree");
            let name = format!("{} {}/{}", target.row, target.path, workload.name());
            let mut group = criterion.benchmark_group(name);
            group.throughput(Throughput::Elements(contest.rows_per_part as u64));
            for mut side in contest.sides {
                let mut parts = (0..contest.parts).cycle();
                group.bench_function(side.name(), |bencher| {
                    bencher.iter(|| side.run(parts.next().unwrap_or(0)).expect("it ran before"));
                });
            }
            group.finish();
        }
    }
    criterion.final_summary();
}
