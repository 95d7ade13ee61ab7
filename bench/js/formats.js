// The IDs that need no node, as text, in Node or in a browser.
import { v4 as lukeed } from "@lukeed/uuid";
import { ObjectId } from "bson";
import { hibernateUuid, objectId, random64, ulid, uuid1, uuid4, uuid6, uuid7 } from "rimeid";
import { monotonicFactory } from "ulid";
import { v1, v6, v7 } from "uuid";
import { uuidv7 } from "uuidv7";
import { CALL, compare, flat } from "./method.js";

// It loads only in Node, and a name in a variable keeps it out of a page's bundle.
const nodeOnly = "uuid-quick";
const quick = globalThis.process && (await import(nodeOnly)).default;
const nextUlid = monotonicFactory();
// For peers that take microseconds.
const FEWER = { ...CALL, rounds: 31 };

await compare(
  "uuid7 text",
  { rimeid: () => flat(uuid7()), uuidv7: () => flat(uuidv7()), uuid: () => flat(v7()) },
  FEWER,
);
await compare("uuid4 text", {
  rimeid: () => flat(uuid4()),
  "crypto.randomUUID": () => flat(crypto.randomUUID()),
  "@lukeed/uuid": () => flat(lukeed()),
  ...(quick && { "uuid-quick": () => flat(quick()) }),
});
await compare("uuid6 text", { rimeid: () => flat(uuid6()), uuid: () => flat(v6()) }, FEWER);
await compare("uuid1 text", { rimeid: () => flat(uuid1()), uuid: () => flat(v1()) }, FEWER);
await compare("ulid text", { rimeid: () => flat(ulid()), ulid: () => flat(nextUlid()) });
await compare("object_id text", { rimeid: () => flat(objectId()), bson: () => flat(new ObjectId().toHexString()) });
await compare("hibernate_uuid text", { rimeid: () => flat(hibernateUuid()) });
const word = new BigUint64Array(1);
const fromCrypto = () => crypto.getRandomValues(word)[0] >> 1n;
await compare("random64", { rimeid: () => random64(), "crypto.getRandomValues": fromCrypto }, FEWER);
