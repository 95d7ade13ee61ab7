// Typed arrays, against the same arithmetic in a loop, in Node or in a browser.
import { Layout } from "rimeid";
import { compare, sizes } from "./method.js";

const layout = new Layout("twitter");
const EPOCH = layout.epochMs;

/** For each call, distinct IDs in ticks of their own. */
function columns({ rows, batch }) {
  let id = 1541815603606036480n;
  return Array.from({ length: rows / batch }, () => new BigUint64Array(batch).map(() => (id += 4_206_593n)));
}

// The loops work on 32-bit halves, which is far faster than bigints.
const halves = (ids) => new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length);

function decodeByLoop(ids) {
  const [rows, words] = [ids.length, halves(ids)];
  const [unixMs, node, sequence] = [new Float64Array(rows), new Float64Array(rows), new Float64Array(rows)];
  for (let row = 0; row < rows; row++) {
    const low = words[2 * row];
    unixMs[row] = words[2 * row + 1] * 1024 + (low >>> 22) + EPOCH;
    node[row] = (low >>> 12) & 1023;
    sequence[row] = low & 4095;
  }
  return { unixMs, node, sequence };
}

function composeByLoop({ unixMs, node, sequence }) {
  const ids = new BigUint64Array(unixMs.length);
  const words = halves(ids);
  for (let row = 0; row < ids.length; row++) {
    const tick = unixMs[row] - EPOCH;
    words[2 * row] = (tick << 22) | (node[row] << 12) | sequence[row];
    words[2 * row + 1] = tick / 1024;
  }
  return ids;
}

for (const [measure, plan] of sizes("decode", 3)) {
  const decoders = { rimeid: (ids) => layout.decodeColumn(ids), "plain loop": decodeByLoop };
  await compare(measure, decoders, plan, columns(plan), "same");
}
for (const [measure, plan] of sizes("compose", 3)) {
  const composers = { rimeid: (parts) => layout.composeColumn(parts), "plain loop": composeByLoop };
  await compare(measure, composers, plan, columns(plan).map(decodeByLoop), "same");
}
for (const [measure, plan] of sizes("backfill", 1)) {
  const [ordinals, times] = [new Float64Array(plan.batch), columns(plan).map((ids) => decodeByLoop(ids).unixMs)];
  await compare(
    measure,
    { rimeid: (unixMs) => layout.backfill(unixMs, { node: 1023, ordinals }) },
    plan,
    times,
    "nothing",
  );
}
