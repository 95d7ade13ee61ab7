//! Times the Rust crates and the C library. Each result is a line of tab-separated values for `bench/run.py`.

mod c;
mod columns;
mod decode;
mod formats;
mod latency;
mod method;
mod peers;
mod safety;
mod snowflake;
mod stores;

fn main() -> rimeid::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["snowflake"] => snowflake::run(),
        ["formats"] => formats::run(),
        ["decode"] => decode::run(),
        ["columns"] => columns::run(),
        ["stores", near, far] => stores::run(near, far),
        ["latency", directory, start_ms, process, threads] => {
            latency::run(directory, number(start_ms), number(process), number(threads))
        }
        ["safety"] => safety::list(),
        ["safety", library, case, count, start_ms] => safety::run(library, case, number(count), number(start_ms)),
        _ => rimeid::fail!(InvalidArgument, "`make bench` runs this program"),
    }
}

fn number(text: &str) -> u64 {
    text.parse().expect("a whole number")
}
