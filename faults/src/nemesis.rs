//! Breaks things, two at a time, and mends each again.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use rowonce_testbed::Link;

use crate::history::{Event, History};
use crate::node::signal;
use crate::site::Site;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    /// Clients must connect again, and so reach other nodes.
    Move,
    Cut(Dependency),
    Stall(Dependency),
    LoseCommitReplies,
    RestartPostgres,
    FillDisk,
}

#[derive(Clone, Copy, Debug)]
enum Dependency {
    Postgres,
    Bucket,
}

/// Returns once the time is up, every kind of fault has struck, and all are mended.
pub(crate) fn run(site: &Site, history: &History, seed: u64, seconds: u64) -> Result<usize> {
    let mut of_processes = vec![Fault::Kill, Fault::Freeze];
    let mut others = vec![Fault::Move];
    others.extend(site.disk.as_ref().map(|_| Fault::FillDisk));
    if site.cluster.is_some() {
        of_processes.push(Fault::RestartPostgres);
        others.push(Fault::LoseCommitReplies);
        others.extend(
            [Dependency::Postgres, Dependency::Bucket]
                .into_iter()
                .flat_map(|it| [Fault::Cut(it), Fault::Stall(it)]),
        );
    }
    // In a long run some outlast every lease and timeout.
    let longest_millis = (seconds * 150).min(15_000);
    let end = Instant::now() + Duration::from_secs(seconds);
    let lane = |mut faults: Vec<Fault>, mut random: Rng| -> Result<usize> {
        let mut count = 0;
        while count < faults.len() || Instant::now() < end {
            let next = count % faults.len();
            if next == 0 {
                random.shuffle(&mut faults);
            }
            sleep(Duration::from_millis(random.u64(..=longest_millis / 2)));
            let lasting = Duration::from_millis(random.u64(longest_millis / 10..=longest_millis));
            strike(site, history, faults[next], lasting, &mut random)?;
            count += 1;
        }
        Ok(count)
    };
    thread::scope(|scope| {
        let first = scope.spawn(|| lane(of_processes, Rng::with_seed(seed)));
        Ok(lane(others, Rng::with_seed(!seed))? + first.join().expect("it does not panic")?)
    })
}

fn strike(
    site: &Site,
    history: &History,
    fault: Fault,
    lasting: Duration,
    random: &mut Rng,
) -> Result<()> {
    let (node, hits_all) = (random.usize(..site.nodes.lock().len()), random.u8(..3) == 0);
    history.record(Event::Note(format!(
        "{fault:?} for {lasting:?}: node {node}, all links {hits_all}"
    )));
    let on_links = |to: Dependency, hits_all: bool, fault: &dyn Fn(&Link)| {
        let links = site.cluster.iter().flat_map(|it| it.links.iter().enumerate());
        let links = links.filter(|it| hits_all || it.0 == node).map(|it| &it.1[to as usize]);
        links.clone().for_each(fault);
        sleep(lasting);
        links.for_each(Link::heal);
    };
    match fault {
        Fault::Kill => kill(site, history, node, || sleep(lasting))?,
        Fault::Freeze => freeze(site, node, || sleep(lasting))?,
        Fault::Move => (0..5).for_each(|_| {
            site.balancer.sever();
            sleep(lasting / 5);
        }),
        Fault::Cut(to) => on_links(to, hits_all, &Link::cut),
        Fault::Stall(to) => on_links(to, hits_all, &Link::stall),
        Fault::LoseCommitReplies => {
            on_links(Dependency::Postgres, true, &|it| it.lose_commit_replies(8))
        }
        Fault::RestartPostgres => {
            let postgres = &site.cluster.as_ref().context("it has no database")?.postgres;
            postgres.crash();
            sleep(lasting / 2);
            postgres.start_again();
        }
        Fault::FillDisk => {
            let disk = site.disk.as_ref().context("it has no disk of its own")?;
            history.record(Event::DiskFull);
            disk.fill()?;
            sleep(lasting);
            disk.free()?;
        }
    }
    history.record(Event::Note(format!("{fault:?} has ended")));
    Ok(())
}

pub(crate) fn kill(
    site: &Site,
    history: &History,
    node: usize,
    meanwhile: impl FnOnce(),
) -> Result<()> {
    site.examine(node, history)?;
    site.nodes.lock()[node].process.kill()?;
    meanwhile();
    // A node refuses to start while another fault lasts.
    let give_up = Instant::now() + Duration::from_secs(120);
    while let Err(error) = site.start_node(node) {
        (Instant::now() < give_up).then_some(()).ok_or(error)?;
        sleep(Duration::from_millis(300));
    }
    Ok(())
}

pub(crate) fn freeze(site: &Site, node: usize, meanwhile: impl FnOnce()) -> Result<()> {
    let pid = site.nodes.lock()[node].process.id();
    signal(pid, "STOP")?;
    meanwhile();
    signal(pid, "CONT")
}
