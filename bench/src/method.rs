//! The method of `docs/performance.md`, for Rust and C.

use std::{
    hint::black_box,
    thread::sleep,
    time::{Duration, Instant},
};

/// Room for any ID as text. It is in halves because a longer array has no `Default`.
pub type Text = [[u8; 20]; 2];

pub fn put(slot: &mut [u8], text: &str) {
    slot[..text.len()].copy_from_slice(text.as_bytes());
}

/// Chooses the second figure for a run that only checks the harness.
pub fn unless_quick<T>(full: T, quick: T) -> T {
    if std::env::var_os("QUICK").is_some_and(|value| !value.is_empty()) { quick } else { full }
}

pub fn report(measure: &str, subject: &str, value: f64, unit: &str, duplicates: Option<usize>) {
    println!("{measure}\t{subject}\t{value}\t{unit}\t{}", duplicates.map_or("-".into(), |count| count.to_string()));
}

/// A new state file starts a full lead ahead of the clock.
pub fn wait_out_lead() {
    sleep(Duration::from_millis(1100));
}

/// Something that is timed as it fills a slice with its results.
pub struct Subject<'a, T> {
    pub name: &'static str,
    pub fill: Fill<'a, T>,
}

type Fill<'a, T> = Box<dyn FnMut(&mut [T]) + 'a>;

pub fn whole<'a, T>(name: &'static str, fill: impl FnMut(&mut [T]) + 'a) -> Subject<'a, T> {
    Subject { name, fill: Box::new(fill) }
}

pub fn each<'a, T>(name: &'static str, mut next: impl FnMut() -> T + 'a) -> Subject<'a, T> {
    // A plain loop, as in a program. Through `fill_with`, the compiler inlines only the smallest subjects.
    whole(name, move |out| {
        for slot in out {
            *slot = next();
        }
    })
}

/// One call for each input. The barrier keeps the compiler from turning the calls into a column operation.
pub fn over<'a, I, T>(name: &'static str, inputs: &'a [I], call: impl Fn(&I) -> T + 'a) -> Subject<'a, T> {
    whole(name, move |out| out.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = call(black_box(input))))
}

/// Writes each row's text in place. Returning it would add a copy that costs as much as the work.
pub fn writing<'a>(name: &'static str, write: impl Fn(usize, &mut [u8]) + 'a) -> Subject<'a, Text> {
    whole(name, move |out: &mut [Text]| {
        out.iter_mut().enumerate().for_each(|(row, slot)| write(row, slot.as_flattened_mut()))
    })
}

#[derive(Clone, Copy)]
pub enum Check {
    /// The results are new IDs, whose duplicates are counted.
    Unique,
    /// Every subject must give the same results.
    Same,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// Results in each run.
    pub rows: usize,
    /// Results of each call, where a call makes many.
    pub batch: usize,
    pub rounds: usize,
    /// The pauses of one round together, so that no subject meets its layout's cap.
    pub rest_ms: f64,
    pub unit: &'static str,
}

pub const CALL: Plan = Plan { rows: 2000, batch: 1, rounds: 151, rest_ms: 1.5, unit: "ns" };
/// For calls that take microseconds, and layouts with a small sequence.
pub const SHORT: Plan = Plan { rows: 200, rounds: 51, ..CALL };

/// Nanoseconds for one ID are milliseconds for a million.
pub fn burst() -> Plan {
    let rows = unless_quick(1_000_000, 20_000);
    Plan { rows, batch: rows, rounds: 5, rest_ms: 300.0, unit: "ms" }
}

/// A plan for each size, and its name. The largest gets `long_rounds`.
pub fn sizes(measure: &str, long_rounds: usize) -> [(String, Plan); 4] {
    let most = unless_quick(10_000_000, 20_000);
    [
        ("1", CALL),
        ("100", Plan { batch: 100, ..CALL }),
        ("10,000", Plan { rows: 10_000, batch: 10_000, rounds: 51, rest_ms: 4.0, ..CALL }),
        ("10,000,000", Plan { rows: most, batch: most, rounds: long_rounds, rest_ms: 100.0, ..CALL }),
    ]
    .map(|(size, plan)| (format!("{measure}: {size}"), plan))
}

/// Reports each subject's median time for one result. They take turns, so that noise falls on all alike.
pub fn compare<'a, T: Ord + Copy + Default>(
    measure: &str,
    plan: Plan,
    check: Check,
    subjects: impl IntoIterator<Item = Subject<'a, T>>,
) {
    let mut entries: Vec<_> = subjects.into_iter().map(|subject| (subject, Vec::new(), Vec::new())).collect();
    let pause = Duration::from_secs_f64(plan.rest_ms / 1e3 / entries.len() as f64);
    let (mut out, mut expected) = (vec![T::default(); plan.rows], None);
    for _ in 0..unless_quick(plan.rounds, plan.rounds.min(2)) {
        for (subject, samples, made) in &mut entries {
            black_box(&mut out).fill(T::default());
            sleep(pause);
            let start = Instant::now();
            (subject.fill)(black_box(&mut out));
            samples.push(start.elapsed().as_secs_f64() * 1e9 / plan.rows as f64);
            match check {
                Check::Unique if !subject.name.starts_with("floor") => made.extend_from_slice(&out),
                Check::Same => {
                    assert!(*expected.get_or_insert_with(|| out.clone()) == out, "{measure}: {} differs", subject.name)
                }
                _ => {}
            }
        }
    }
    for (subject, mut samples, mut made) in entries {
        samples.sort_by(f64::total_cmp);
        made.sort_unstable();
        let duplicates = (!made.is_empty()).then(|| made.windows(2).filter(|pair| pair[0] == pair[1]).count());
        report(measure, subject.name, samples[samples.len() / 2], plan.unit, duplicates);
    }
}

/// The share of the layout's limit over ten seconds, once the lead is used up. An ID that does not rise is a duplicate.
pub fn sustained(measure: &str, nodes: u32, mut subject: Subject<u64>) {
    let (mut ids, mut last, mut repeated) = (vec![0; 4096], 0, 0);
    let mut rate_over = |seconds| {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed().as_secs_f64() < seconds {
            (subject.fill)(&mut ids);
            count += ids.len();
            repeated += usize::from(ids[0] <= last) + ids.windows(2).filter(|pair| pair[0] >= pair[1]).count();
            last = ids[ids.len() - 1];
        }
        count as f64 / start.elapsed().as_secs_f64()
    };
    rate_over(unless_quick(1.0, 0.05));
    let share = rate_over(unless_quick(10.0, 0.05)) / (f64::from(nodes) * 4_096_000.0);
    report(measure, subject.name, 100.0 * share, "% of limit", Some(repeated));
}
