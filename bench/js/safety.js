// A process of safety.py, which describes the cases.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

const bound = (object, method) => () => object[method]();

/** Each library's package, and how to get a new generator from it. A process imports only the one that it tests. */
const LIBRARIES = {
  rimeid: ["rimeid", (it) => bound(new it.Generator({ node: 1 }), "nextId")],
  snowyflake: ["snowyflake", (it) => bound(new it.Snowyflake({ workerId: 1n }), "nextId")],
  "@sapphire/snowflake": ["@sapphire/snowflake", (it) => bound(new it.Snowflake(1288834974657n), "generate")],
  "snowflake-uuid": ["snowflake-uuid", (it) => bound(new it.Worker(1, 0), "nextId")],
  "rimeid, uuid7": ["rimeid", (it) => it.uuid7],
  uuidv7: ["uuidv7", (it) => it.uuidv7],
  "rimeid, uuid4": ["rimeid", (it) => it.uuid4],
  "uuid, uuid4": ["uuid", (it) => it.v4],
  "@lukeed/uuid": ["@lukeed/uuid", (it) => it.v4],
  "uuid-quick": ["uuid-quick", (it) => it.default],
  "rimeid, ulid": ["rimeid", (it) => it.ulid],
  ulid: ["ulid", (it) => it.monotonicFactory()],
  "rimeid, object_id": ["rimeid", (it) => it.objectId],
  bson: ["bson", (it) => () => new it.ObjectId().toHexString()],
};

async function run(library, trial, count, startMs) {
  const [name, create] = LIBRARIES[library];
  const module = await import(name);
  const next = trial === "per-call" ? () => create(module)() : create(module);
  while (Date.now() < Number(startMs));
  const ids = new Array(Number(count));
  for (let row = 0; row < ids.length; row++) ids[row] = next();
  console.log(ids.join(" "));
}

/** Node's fork, which a cluster uses, starts the program again. */
async function fork(library, _, count) {
  const command = [process.argv[1], library, "plain", count, Date.now() + 300];
  const children = [0, 1].map(() => spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] }));
  const ends = await Promise.all(children.map((child) => Promise.all([text(child.stdout), once(child, "exit")])));
  for (const [output, [status]] of ends) {
    if (status !== 0) throw new Error("the child failed");
    process.stdout.write(output);
  }
}

const given = process.argv.slice(2);
if (given.length) await (given[1] === "fork" ? fork : run)(...given);
else console.log(Object.keys(LIBRARIES).join("\n"));
