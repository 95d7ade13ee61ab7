//! A process of `bench/safety.py`, which describes the cases.

use rimeid::{Generator, Result, SystemClock};

use crate::peers;

type Next = Box<dyn FnMut() -> u128>;

fn boxed<T: Into<u128>>(mut next: impl FnMut() -> T + 'static) -> Next {
    Box::new(move || next().into())
}

fn ours() -> Next {
    let ids = Generator::builder().node(1).build().unwrap();
    boxed(move || ids.next_id().unwrap())
}

/// Each library's name, and how to get a new generator from it.
type Library = (&'static str, fn() -> Next);

const LIBRARIES: [Library; 10] = [
    ("rimeid", ours),
    ("ferroid", || boxed(peers::ferroid(1))),
    ("ferroid basic", || boxed(peers::ferroid_basic(1))),
    ("ferroid CachedClock", || boxed(peers::ferroid_cached(1))),
    ("rs-snowflake", || boxed(peers::rs_snowflake(1))),
    ("rimeid, uuid7", || boxed(|| rimeid::uuid7().unwrap().as_u128())),
    ("uuid, uuid7", || boxed(|| uuid::Uuid::now_v7().as_u128())),
    ("fast-uuid-v7", || boxed(fast_uuid_v7::gen_id_with_count)),
    ("rimeid, uuid4", || boxed(|| rimeid::uuid4().unwrap().as_u128())),
    ("uuid, uuid4", || boxed(|| uuid::Uuid::new_v4().as_u128())),
];

pub fn list() -> Result<()> {
    LIBRARIES.iter().for_each(|(name, _)| println!("{name}"));
    Ok(())
}

pub fn run(library: &str, case: &str, count: u64, start_ms: u64) -> Result<()> {
    let (_, new) = LIBRARIES.into_iter().find(|(name, _)| *name == library).expect("a listed library");
    let mut next = if case == "per-call" { boxed(move || new()()) } else { new() };
    let mut start_ms = start_ms as i64;
    let child = (case == "fork").then(|| {
        next();
        start_ms = SystemClock::unix_ms() + 20;
        // SAFETY: this program starts no thread. What a library's own threads do to a child is the question.
        let child = unsafe { libc::fork() };
        assert!(child >= 0, "the fork failed");
        child
    });
    while SystemClock::unix_ms() < start_ms {}
    let ids: Vec<u128> = (0..count).map(|_| next()).collect();
    if child.is_some_and(|child| child > 0) {
        let mut status = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { libc::wait(&mut status) };
        assert_eq!(status, 0, "the child failed");
    }
    println!("{}", ids.iter().map(u128::to_string).collect::<Vec<_>>().join(" "));
    Ok(())
}
