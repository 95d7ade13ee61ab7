//! Whole columns. The three columns of a batch lie end to end in its rows of `Parts`.

use std::hint::black_box;

use rimeid::{Column, Input, Layout, Nodes, Result};

use crate::{
    c,
    decode::{Parts, ferroid_compose, ferroid_decode, sample_ids},
    method::{Check::Same, Subject, compare, sizes, whole},
};

pub fn run() -> Result<()> {
    c::open("open_generators");
    let layout = black_box(Layout::TWITTER);
    let [unix_ms, node, sequence]: [Column; 3] = ["unix_ms", "node", "sequence"].map(|it| layout.column(it).unwrap());

    let by_ferroid = |ids: &[u64], out: &mut [Parts]| {
        let [times, nodes, sequences] = columns_mut(out);
        for (((&id, time), node), sequence) in ids.iter().zip(times).zip(nodes).zip(sequences) {
            [*time, *node, *sequence] = ferroid_decode(id);
        }
    };
    for (measure, plan) in sizes("decode", 5) {
        let ids = sample_ids(plan.rows);
        let ours = batches("rimeid", &ids, plan.batch, |ids, out| {
            let [times, nodes, sequences] = columns_mut(out);
            let outputs = [(unix_ms, times), (node, nodes), (sequence, sequences)];
            rimeid::decode_columns(&layout, ids, false, outputs).unwrap();
        });
        let peer = batches("ferroid", &ids, plan.batch, by_ferroid);
        compare(&measure, plan, Same, [ours, c::over("decode_column", &ids, plan.batch), peer]);
    }

    for (measure, plan) in sizes("compose", 3) {
        let mut parts = vec![Parts::default(); plan.rows];
        (batches("ferroid", &sample_ids(plan.rows), plan.batch, by_ferroid).fill)(&mut parts);
        let ours = batches("rimeid", &parts, plan.batch, |parts, out| {
            rimeid::compose_column(&layout, columns(parts).map(Input), &[], out).unwrap();
        });
        let peer = batches("ferroid", &parts, plan.batch, |parts, out| {
            let [times, nodes, sequences] = columns(parts);
            for (((id, &time), &node), &sequence) in out.iter_mut().zip(times).zip(nodes).zip(sequences) {
                *id = ferroid_compose([time, node, sequence]);
            }
        });
        compare(&measure, plan, Same, [ours, c::over("compose_column", &parts, plan.batch), peer]);
    }

    for (measure, plan) in sizes("backfill", 1) {
        let times: Vec<i64> = sample_ids(plan.rows).into_iter().map(|id| ferroid_decode(id)[0]).collect();
        let (ordinals, nodes) = (vec![0; plan.batch], Nodes::one(1023));
        let ours = batches("rimeid", &times, plan.batch, |times, out| {
            layout.backfill_column(Input(times), Some(Input(&ordinals)), &nodes, &[], out).unwrap();
        });
        // C has a call for one row only.
        compare(
            &measure,
            plan,
            Same,
            [ours].into_iter().chain((plan.batch == 1).then(|| c::over("backfill", &times, 1))),
        );
    }
    Ok(())
}

fn batches<'a, I, T>(
    name: &'static str,
    inputs: &'a [I],
    batch: usize,
    call: impl Fn(&[I], &mut [T]) + 'a,
) -> Subject<'a, T> {
    whole(name, move |out| inputs.chunks(batch).zip(out.chunks_mut(batch)).for_each(|(rows, out)| call(rows, out)))
}

fn columns(rows: &[Parts]) -> [&[i64]; 3] {
    [0, 1, 2].map(|column| &rows.as_flattened()[column * rows.len()..][..rows.len()])
}

fn columns_mut(rows: &mut [Parts]) -> [&mut [i64]; 3] {
    let count = rows.len();
    let (first, rest) = rows.as_flattened_mut().split_at_mut(count);
    let (second, third) = rest.split_at_mut(count);
    [first, second, third]
}
