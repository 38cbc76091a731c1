//! The threads for passes over rows.
//!
//! rayon's global pool hangs in a forked child, which inherits it without its threads.
//! This one is made on first use and keyed by process id.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    // Never wait: after a fork the holder of the lock may not exist. The caller then works alone.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    match slot.take() {
        Some((owner, pool)) if owner != process => std::mem::forget(pool),
        Some(kept) if kept.1.current_num_threads() == threads => *slot = Some(kept),
        _ => {}
    }
    if slot.is_none() {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().ok()?;
        *slot = Some((process, Arc::new(pool)));
    }
    slot.as_ref().map(|(_, pool)| Arc::clone(pool))
}

/// Applies `work` to every part on at most `threads` threads. Results keep the parts' order.
pub fn map<P: Send, R: Send>(
    threads: usize,
    parts: Vec<P>,
    work: impl Fn(P) -> R + Sync + Send,
) -> Vec<R> {
    match (threads > 1 && parts.len() > 1).then(|| pool(threads)) {
        Some(Some(pool)) => pool.install(|| parts.into_par_iter().map(work).collect()),
        _ => parts.into_iter().map(work).collect(),
    }
}

/// The length of one thread's share of `rows`. Fewer than `least` do not pay for waking a thread.
pub fn share(rows: usize, threads: usize, least: usize) -> usize {
    rows.div_ceil(threads.max(1)).max(least)
}

/// Cuts `0..rows` into consecutive ranges of at most `length`.
pub fn ranges(rows: usize, length: usize) -> Vec<Range<usize>> {
    (0..rows)
        .step_by(length)
        .map(|start| start..rows.min(start + length))
        .collect()
}
