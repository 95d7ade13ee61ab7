//! The IDs that need no node, as numbers and as text.

use std::sync::atomic::{AtomicU64, Ordering::AcqRel};

use ferroid::base32::Base32Ext;
use ferroid::generator::thread_local::direct::Ulid;
use rimeid::{Kind, Result, SystemClock};
use uuid::Uuid;

use crate::{
    c,
    method::{CALL, Check::Unique, Subject, Text, compare, each, put, writing},
};

const MAC: [u8; 6] = [1, 2, 3, 4, 5, 6];

pub fn run() -> Result<()> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let uuid7 = [
        each("rimeid", || rimeid::uuid7().unwrap().as_u128()),
        each("uuid", || Uuid::now_v7().as_u128()),
        each("fast-uuid-v7", fast_uuid_v7::gen_id_with_count),
        each("floor: the clock and an atomic add", || {
            (SystemClock::unix_ms() as u64 ^ COUNT.fetch_add(1, AcqRel)).into()
        }),
    ];
    format("uuid7", uuid7);
    let uuid7_text = [
        ours_as_text(|| Kind::Uuid7),
        uuid_as_text(Uuid::now_v7),
        writing("fast-uuid-v7", |_, slot| put(slot, &fast_uuid_v7::gen_id_with_count_str())),
    ];
    format("uuid7 text", uuid7_text);
    format("uuid4", [each("rimeid", || rimeid::uuid4().unwrap()), each("uuid", Uuid::new_v4)]);
    format("uuid4 text", [ours_as_text(|| Kind::Uuid4), uuid_as_text(Uuid::new_v4)]);
    format("uuid6", [each("rimeid", || rimeid::uuid6().unwrap()), each("uuid", || Uuid::now_v6(&MAC))]);
    format("uuid1", [each("rimeid", || rimeid::uuid1().unwrap()), each("uuid", || Uuid::now_v1(&MAC))]);

    let ferroid_ulid = || Ulid::new_ulid_mono(|_| std::hint::spin_loop());
    format("ulid", [each("rimeid", || rimeid::ulid().unwrap().0), each("ferroid", || ferroid_ulid().to_raw())]);
    format(
        "ulid text",
        [ours_as_text(|| Kind::Ulid), writing("ferroid", |_, slot| put(slot, ferroid_ulid().encode().as_ref()))],
    );
    format("object_id", [each("rimeid", || rimeid::object_id().unwrap().bits())]);
    format("object_id text", [ours_as_text(|| Kind::ObjectId)]);
    format("hibernate_uuid", [each("rimeid", || rimeid::hibernate_uuid().unwrap())]);
    format("random64", [each("rimeid", || rimeid::random64().unwrap()), each("rand", || rand::random::<u64>() >> 1)]);
    Ok(())
}

/// Compares these with the C loop of the same name.
fn format<T: Ord + Copy + Default, const N: usize>(measure: &str, subjects: [Subject<T>; N]) {
    compare(measure, CALL, Unique, subjects.into_iter().chain([c::each(&measure.replace(' ', "_"))]));
}

/// The kind comes from a closure, so that it is a constant here as in a program.
fn ours_as_text(kind: impl Fn() -> Kind + 'static) -> Subject<'static, Text> {
    writing("rimeid", move |_, slot| _ = rimeid::generate(kind()).unwrap().write(slot))
}

fn uuid_as_text(next: impl Fn() -> Uuid + 'static) -> Subject<'static, Text> {
    writing("uuid", move |_, slot| _ = next().hyphenated().encode_lower(slot))
}
