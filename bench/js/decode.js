// Reading and writing one ID that exists, in Node or in a browser.
import { decode, encode, inspect, Layout, parse, uuid7 } from "rimeid";
import { sapphire, snowyflake } from "./generators.js";
import { CALL, compare, SHORT } from "./method.js";

const [layout, snowy, gem] = [new Layout("twitter"), snowyflake(7), sapphire(7)];
const ids = Array.from({ length: CALL.rows }, (_, row) => 1541815603606036480n + BigInt(row * 4_206_593));
const times = ids.map((id) => layout.decode(id).unixMs);
const FEWER = { ...CALL, rounds: 51 };

// Whole results are kept, or the engine could skip the parts that are not read.
const decoders = {
  rimeid: (id) => layout.decode(id),
  "rimeid, default layout": (id) => decode(id),
  snowyflake: (id) => snowy.deconstruct(id),
  "@sapphire/snowflake": (id) => gem.deconstruct(id),
  "floor: building the result": (id) => {
    const unixMs = times[0];
    const fields = { time: times[1], datacenter: 11, worker: 26, sequence: 1 };
    return { id, unixMs, time: new Date(unixMs), node: 378, sequence: 1, fields };
  },
};
await compare("decode", decoders, FEWER, ids, "nothing");
const composers = {
  rimeid: (unixMs) => layout.compose({ unixMs, node: 7 << 5, sequence: 9 }),
  snowyflake: (unixMs) => snowy.generateCustomId({ timestamp: BigInt(unixMs), sequence: 9n }),
};
await compare("compose", composers, FEWER, times, "same");
await compare("bounds", { rimeid: (unixMs) => layout.bounds(unixMs, unixMs + 1000) }, FEWER, times, "nothing");

function toBytes(id) {
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, id);
  return bytes;
}
const builtIn = {
  decimal: [(id) => id.toString(), (text) => BigInt(text)],
  hex: [(id) => id.toString(16).padStart(16, "0"), (text) => BigInt(`0x${text}`)],
  bytes: [toBytes, (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0)],
};
for (const form of ["decimal", "base32", "base58", "hex", "bytes"]) {
  const [encoder, parser] = (builtIn[form] ?? []).map((peer) => ({ "built-in": peer }));
  const written = ids.map((id) => encode(id, form));
  await compare(`encode ${form}`, { rimeid: (id) => encode(id, form), ...encoder }, FEWER, ids, "same");
  await compare(`parse ${form}`, { rimeid: (text) => parse(text, form), ...parser }, FEWER, written, "same");
}

const uuids = ids.map(() => uuid7());
await compare("inspect", { rimeid: (text) => inspect(text) }, SHORT, uuids, "nothing");
