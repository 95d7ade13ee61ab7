//! The Snowflake peers, each set to the layout that we use.

use std::{
    hint::spin_loop,
    time::{Duration, UNIX_EPOCH},
};

use ferroid::{
    generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator},
    id::SnowflakeTwitterId,
    time::{CachedClock, DirectClock, TWITTER_EPOCH},
};
use rimeid::Layout;
use snowflake::SnowflakeIdGenerator;

pub const EPOCH_MS: i64 = Layout::TWITTER.epoch_ms();

pub fn ferroid(node: u64) -> impl Fn() -> u64 + Sync {
    let ids = AtomicSnowflakeGenerator::<SnowflakeTwitterId, _>::new(node, DirectClock::<1>::with_epoch(TWITTER_EPOCH));
    move || ids.next_id(|_| spin_loop()).to_raw()
}

/// For one thread only.
pub fn ferroid_basic(node: u64) -> impl Fn() -> u64 {
    let ids = BasicSnowflakeGenerator::<SnowflakeTwitterId, _>::new(node, DirectClock::<1>::with_epoch(TWITTER_EPOCH));
    move || ids.next_id(|_| spin_loop()).to_raw()
}

/// A thread keeps its clock.
pub fn ferroid_cached(node: u64) -> impl Fn() -> u64 {
    let ids = AtomicSnowflakeGenerator::<SnowflakeTwitterId, _>::new(node, CachedClock::<1>::with_epoch(TWITTER_EPOCH));
    move || ids.next_id(|_| spin_loop()).to_raw()
}

/// Its other methods read the clock once in 4,096 IDs or never, so their IDs do not say when they were made.
pub fn rs_snowflake(node: i32) -> impl FnMut() -> u64 {
    let mut ids = SnowflakeIdGenerator::with_epoch(0, node, UNIX_EPOCH + Duration::from_millis(EPOCH_MS as u64));
    move || ids.real_time_generate() as u64
}
