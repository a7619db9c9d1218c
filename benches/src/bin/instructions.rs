//! What `cargo xtask instructions` runs under callgrind. It prints each path's name and rows.

use anyhow::Result;
use rowonce_benches::Side;

fn main() -> Result<()> {
    for path in rowonce_benches::paths() {
        let mut path = path?;
        // The first request also grows the buffers and learns the keys.
        path.side.run(0)?;
        counted(&mut *path.side)?;
        println!("{} {}", path.name, path.rows);
    }
    Ok(())
}

/// Callgrind knows it by name: it counts only in here, and reports after each call.
#[inline(never)]
fn counted(side: &mut dyn Side) -> Result<()> {
    std::hint::black_box(side.run(0))
}
