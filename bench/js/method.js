// The method of docs/performance.md, for Node and browsers. Each result is a line for run.py.
import { QUICK } from "./quick.js";

export const unlessQuick = (full, quick) => (QUICK ? quick : full);
export const report = (measure, subject, value, unit, duplicates = "-") =>
  console.log([measure, subject, value, unit, duplicates].join("\t"));

// A page's setTimeout waits at least 4 ms once it is nested.
const pause = (ms) =>
  globalThis.scheduler?.postTask(() => {}, { delay: Math.ceil(ms) }) ?? new Promise((done) => setTimeout(done, ms));

/** A new state file starts a full lead ahead of the clock. */
export const waitOutLead = () => pause(1100);

/** A string that was joined from pieces is flattened at its first use, which reading a character makes it pay for. */
export const flat = (text) => (text.charCodeAt(9) ? text : "");

/** `rows` results in each run and `batch` from each call. A round's pauses add up to `restMs`, so none meets a cap. */
export const CALL = { rows: 2000, batch: 1, rounds: 101, restMs: 1.5, unit: "ns" };
/** For calls that take microseconds, and layouts with a small sequence. */
export const SHORT = { ...CALL, rows: 200 };
/** Nanoseconds for one ID are milliseconds for a million. */
export const BURST = { rows: unlessQuick(1e6, 20_000), batch: 1, rounds: 3, restMs: 300, unit: "ms" };

export function sizes(measure, longRounds) {
  const most = unlessQuick(1e7, 20_000);
  return [
    [`${measure}: 1`, { ...CALL, rounds: 51 }],
    [`${measure}: 100`, { ...CALL, batch: 100, rounds: 51 }],
    [`${measure}: 10,000`, { ...CALL, rows: 10_000, batch: 10_000, rounds: 51, restMs: 4 }],
    [`${measure}: 10,000,000`, { ...CALL, rows: most, batch: most, rounds: longRounds, restMs: 100 }],
  ];
}

const AsyncFunction = (async () => {}).constructor;

/** Compiles code for one subject. With one loop for them all, the engine could inline none. */
export const ownCode = (body, next, Kind = Function) =>
  new Kind("next", "out", "inputs", `/* ${Math.random()} */ ${body}`).bind(null, next);

export const loopOf = (next) =>
  next instanceof AsyncFunction
    ? ownCode("for (let i = 0; i < out.length; i++) out[i] = await next();", next, AsyncFunction)
    : ownCode(`for (let i = 0; i < out.length; i++) out[i] = next(${next.length ? "inputs[i]" : ""});`, next);

/** A copy of a run's IDs that the collector need not trace, or later runs would pay for that. */
function packed(results) {
  if (typeof results[0] === "string") return results.join();
  return typeof results[0] === "bigint" ? BigUint64Array.from(results) : joined(results);
}

function joined(arrays) {
  const all = new BigUint64Array(arrays.reduce((rows, array) => rows + array.length, 0));
  let offset = 0;
  for (const array of arrays) {
    all.set(array, offset);
    offset += array.length;
  }
  return all;
}

function duplicates(runs) {
  if (typeof runs[0] === "string") {
    const ids = runs.join().split(",");
    return ids.length - new Set(ids).size;
  }
  const ids = joined(runs).sort();
  let count = 0;
  for (let row = 1; row < ids.length; row++) if (ids[row] === ids[row - 1]) count++;
  return count;
}

function equal(one, other) {
  if (typeof one !== "object") return one === other;
  if ("length" in one) return one.length === other.length && one.every((it, row) => equal(it, other[row]));
  return equal(Object.values(one), Object.values(other));
}

/** The mean of the middle half, after the engine has warmed up. A median would keep the 5 µs steps of a page's timer. */
function typical(samples) {
  const warm = samples.slice(samples.length >> 2).sort((a, b) => a - b);
  const outer = (warm.length + 1) >> 2;
  const middle = warm.slice(outer, warm.length - outer);
  return middle.reduce((sum, ns) => sum + ns) / middle.length;
}

/**
 * Reports each subject's typical time for one result. They take turns, so that warming up and noise fall on all alike.
 * `check` is "unique" for new IDs, whose duplicates are counted; "same" where all must agree; or "nothing".
 */
export async function compare(measure, subjects, plan = CALL, inputs = [], check = "unique") {
  const entries = Object.entries(subjects).map(([name, next]) => ({ name, run: loopOf(next), samples: [], made: [] }));
  for (let round = 0; round < unlessQuick(plan.rounds, Math.min(plan.rounds, 2)); round++) {
    let expected;
    for (const { name, run, samples, made } of entries) {
      const out = new Array(plan.rows / plan.batch).fill("");
      await pause(plan.restMs / entries.length);
      const start = performance.now();
      const pending = run(out, inputs);
      if (pending) await pending;
      samples.push(((performance.now() - start) * 1e6) / plan.rows);
      if (check === "unique" && !name.startsWith("floor")) made.push(packed(out));
      if (check === "same" && round === 0) {
        expected ??= out;
        if (!equal(expected, out)) throw new Error(`${measure}: ${name} differs`);
      }
    }
  }
  for (const { name, samples, made } of entries) {
    report(measure, name, typical(samples), plan.unit, made.length ? duplicates(made) : undefined);
  }
}

/** The share of the layout's limit over ten seconds, once the lead is used up. An ID that does not rise is a duplicate. */
export function sustained(next) {
  const [run, out] = [loopOf(next), new Array(4096)];
  let [last, rate, repeated] = [0n, 0, 0];
  for (const ms of unlessQuick([1000, 10_000], [50, 50])) {
    const start = performance.now();
    let count = 0;
    for (; performance.now() - start < ms; count += out.length) {
      run(out);
      for (const id of out) {
        if (id <= last) repeated++;
        last = id;
      }
    }
    rate = count / (performance.now() - start);
  }
  report("sustained", "rimeid", (100 * rate) / 4096, "% of limit", repeated);
}

/** Makes a subject's loop that fills `out.ids`, and `out.times` with each call's nanoseconds. */
export const timedLoopOf = (next) =>
  ownCode(
    `for (let i = 0; i < out.ids.length; i++) {
      const start = performance.now(), id = next();
      out.times[i] = (performance.now() - start) * 1e6;
      out.ids[i] = id;
    }`,
    next,
  );

/** The worst call over six seconds, for a page, whose timer is too coarse for percentiles. */
export async function worst(measure, subjects) {
  const entries = Object.entries(subjects).map(([name, next]) => ({ name, run: timedLoopOf(next), ns: 0, made: [] }));
  const out = { ids: new BigUint64Array(1000), times: new Float64Array(1000) };
  for (const end = performance.now() + unlessQuick(6000, 50); performance.now() < end; ) {
    for (const entry of entries) {
      await pause(1);
      entry.run(out);
      entry.ns = Math.max(entry.ns, ...out.times);
      entry.made.push(out.ids.slice());
    }
  }
  for (const { name, ns, made } of entries) report(measure, name, ns, "ns", duplicates(made));
}
