//! Tells glibc what to do with freed memory. Call these before any thread starts.

pub(crate) use tuning::{keep_freed_blocks, return_large_blocks};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod tuning {
    use libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD, c_int};

    /// Keeps a server's resident memory close to what its budgets hand out.
    ///
    /// Once glibc has freed a large block, it serves blocks of up to 32 MiB from heaps that it
    /// seldom shrinks. With the thresholds fixed, such blocks go back to the system as they are
    /// freed. Each arena also keeps what it once had, so there are only two.
    pub(crate) fn return_large_blocks() {
        set([(M_MMAP_THRESHOLD, 2 << 20), (M_TRIM_THRESHOLD, 4 << 20), (M_ARENA_MAX, 2)]);
    }

    /// A load frees and takes the same few buffers all the time. If they go back to the system,
    /// faulting their pages in again takes about a tenth of its time.
    pub(crate) fn keep_freed_blocks() {
        set([(M_MMAP_THRESHOLD, 16 << 20), (M_TRIM_THRESHOLD, 64 << 20), (M_TOP_PAD, 16 << 20)]);
    }

    #[allow(unsafe_code, reason = "a running process has no other way to set these")]
    fn set(settings: [(c_int, c_int); 3]) {
        for (setting, value) in settings {
            // SAFETY: it takes two integers, and locks the allocator itself.
            unsafe { libc::mallopt(setting, value) };
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod tuning {
    pub(crate) fn return_large_blocks() {}

    pub(crate) fn keep_freed_blocks() {}
}
