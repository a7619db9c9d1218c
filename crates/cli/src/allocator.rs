//! Keeps a server's resident memory close to what its budgets hand out.

/// Once glibc has freed a large block, it serves blocks of up to 32 MiB from heaps that it seldom
/// shrinks. With the thresholds fixed, such blocks go back to the system as they are freed.
/// Each arena also keeps what it once had, so there are only two. Call it before any thread starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "a running process has no other way to set these")]
pub(crate) fn return_large_blocks() {
    for (setting, value) in [
        (libc::M_MMAP_THRESHOLD, 2 << 20),
        (libc::M_TRIM_THRESHOLD, 4 << 20),
        (libc::M_ARENA_MAX, 2),
    ] {
        // SAFETY: it takes two integers, and locks the allocator itself.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn return_large_blocks() {}
