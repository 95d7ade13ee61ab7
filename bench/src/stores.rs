//! Leased nodes and sequences, on a store that is near and on one that is 50 ms away.

use std::time::{Duration, Instant};

use rimeid::{Generator, Result, Sequence};

use crate::{
    c,
    method::{CALL, Check::Unique, compare, each, report, sizes, unless_quick, wait_out_lead, whole},
};

pub fn run(near: &str, far: &str) -> Result<()> {
    let (fixed, leased) = (Generator::builder().node(1).build()?, Generator::builder().store(near).build()?);
    wait_out_lead();
    let calls = [each("rimeid", || leased.next_id().unwrap()), each("floor: fixed node", || fixed.next_id().unwrap())];
    compare("leased call", CALL, Unique, calls);

    let orders = Sequence::builder("orders").store(near).build()?;
    orders.prefetch()?;
    c::open("open_sequence");
    let calls = [each("rimeid", || orders.next_id().unwrap()), c::each("sequence_next_id")];
    compare("sequence call", CALL, Unique, calls);
    for (measure, plan) in sizes("sequence batch", 3) {
        let ours = whole("rimeid", |ids| ids.chunks_mut(plan.batch).for_each(|batch| orders.fill(batch).unwrap()));
        compare(&measure, plan, Unique, [ours, c::batches("sequence_fill", plan.batch)]);
    }

    // From the default step, which has to adapt.
    let orders = Sequence::builder("orders").store(far).step(1000).build()?;
    steady("far sequence", || orders.next_id().unwrap());
    let leased = Generator::builder().store(far).build()?;
    steady("far lease", || leased.next_id().unwrap());
    Ok(())
}

/// The latency of a caller that asks 100,000 times a second for 6 s, after 2 s for the step to adapt.
fn steady(measure: &str, next: impl Fn() -> u64) {
    let (mut latencies, mut last, mut duplicates) = (vec![Duration::MAX; unless_quick(800_000, 8000)], 0, 0);
    for latency in &mut latencies {
        let start = Instant::now();
        let id = next();
        *latency = start.elapsed();
        duplicates += usize::from(std::mem::replace(&mut last, id) >= id);
        while start.elapsed() < Duration::from_micros(10) {}
    }
    let mut latencies = latencies.split_off(latencies.len() / 4);
    latencies.sort_unstable();
    for (name, share) in [("p50", 0.5), ("p99.9", 0.999), ("p99.99", 0.9999), ("worst", 1.0)] {
        let latency = latencies[((latencies.len() - 1) as f64 * share) as usize];
        report(&format!("{measure}: {name}"), "rimeid", latency.as_nanos() as f64, "ns", Some(duplicates));
    }
}
