// A process of latency.py, which describes the slots and the files.
import { writeFileSync } from "node:fs";
import { isMainThread, Worker, workerData } from "node:worker_threads";
import { calls } from "./generators.js";
import { loopOf, timedLoopOf, unlessQuick } from "./method.js";

const RUN = 1500;
const now = () => performance.timeOrigin + performance.now();
const never = new Int32Array(new SharedArrayBuffer(4));

/** Waits for the next millisecond, and no less than until `startMs`. */
function nextSlot(startMs) {
  const slot = Math.max(startMs, Math.floor(now()) + 1);
  Atomics.wait(never, 0, 0, slot - now() - 0.2);
  while (now() < slot);
  return slot;
}

function work({ directory, startMs, worker }) {
  const [wholeSlots, slots] = unlessQuick([500, 6500], [40, 80]);
  // Workers cannot share a peer's generator, so each has its own node.
  const subjects = Object.entries({ ...calls(worker), "floor: timer": () => 0n }).map(([name, next]) => {
    return { name, whole: loopOf(next), timed: timedLoopOf(next), records: { ids: [], runs: [], calls: [] } };
  });
  const made = new Array(RUN).fill(0n);
  for (let done = 0; done < slots; done++) {
    const out = { ids: new BigUint64Array(RUN), times: new Float64Array(RUN) };
    const { whole, timed, records } = subjects[nextSlot(startMs) % subjects.length];
    if (done < wholeSlots) {
      const start = performance.now();
      whole(made);
      records.runs.push(Float64Array.of(((performance.now() - start) * 1e6) / RUN));
      out.ids.set(made);
    } else {
      timed(out);
      records.calls.push(out.times);
    }
    records.ids.push(out.ids);
  }
  for (const { name, records } of subjects) {
    for (const [kind, arrays] of Object.entries(records)) {
      const bytes = Buffer.concat(arrays.map((array) => Buffer.from(array.buffer)));
      writeFileSync(`${directory}/${worker}/${encodeURIComponent(name)}.${kind}`, bytes);
    }
  }
}

if (isMainThread) {
  const directory = process.argv[2];
  const [startMs, worker, threads] = process.argv.slice(3).map(Number);
  for (let thread = 0; thread < threads; thread++) {
    new Worker(new URL(import.meta.url), { workerData: { directory, startMs, worker: worker + thread } });
  }
} else work(workerData);
