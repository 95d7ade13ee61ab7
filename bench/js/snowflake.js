// Snowflake IDs in Node, or in a browser.
import { configure, nextId } from "rimeid";
import { calls, isWasm, ours, sapphire, snowflakeUuid, snowyflake } from "./generators.js";
import { BURST, CALL, compare, SHORT, sizes, sustained, waitOutLead } from "./method.js";

// Subjects of one measure have their own nodes, so that none uses up another's ticks.
const [ids, second, sharded] = [ours(2), ours(3), ours("0-999", { layout: "instagram" })];
const [snowy, gem, worker, plainCalls] = [snowyflake(1), sapphire(1), snowflakeUuid(1), calls()];
const counter = BigInt64Array.of(1n << 60n);
configure({ node: 4, ...(isWasm && { state: "memory" }) });
nextId();
await waitOutLead();

await compare("call", {
  ...plainCalls,
  "rimeid, default generator": () => nextId(),
  "floor: Date.now() and a bigint": () => Date.now() && counter[0]++,
});
await compare("string", {
  rimeid: () => ids.nextString(),
  snowyflake: () => snowy.nextId().toString(),
  "@sapphire/snowflake": () => gem.generate().toString(),
  "snowflake-uuid": () => worker.nextId().toString(),
  "floor: Date.now() and a string": () => Date.now() && (counter[0]++).toString(),
});

// The module in Node is the same as in a browser, where the rest is timed.
if (!globalThis.process?.argv.includes("wasm")) {
  await compare("call for a key", { rimeid: () => sharded.nextIdFor(341) }, SHORT);
  await compare("async call", { rimeid: async () => ids.nextIdAsync() }, CALL);
  const constructions = {
    rimeid: () => ours(8).nextId(),
    snowyflake: () => snowyflake(1).nextId(),
    "@sapphire/snowflake": () => sapphire(1).generate(),
  };
  await compare("construct and call", constructions, SHORT);

  const fillByPeer = (array) => {
    for (let row = 0; row < array.length; row++) array[row] = snowy.nextId();
    return array;
  };
  const fills = { rimeid: (array) => ids.fill(array), snowyflake: fillByPeer };
  const arrays = ({ rows, batch }) => Array.from({ length: rows / batch }, () => new BigUint64Array(batch).fill(1n));
  for (const [measure, plan] of sizes("batch", 1)) {
    await compare(
      measure,
      { ...fills, "rimeid, nextIds": (array) => second.nextIds(array.length) },
      plan,
      arrays(plan),
    );
  }
  await waitOutLead();
  await compare("burst", plainCalls, BURST);
  const atOnce = { ...BURST, batch: BURST.rows };
  await compare("burst in one call", fills, atOnce, arrays(atOnce));
  sustained(plainCalls.rimeid);
}
