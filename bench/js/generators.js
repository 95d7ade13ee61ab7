// Our Snowflake generator and its peers, in Node or in a browser.
import { Snowflake } from "@sapphire/snowflake";
import { Generator } from "rimeid";
import { Worker } from "snowflake-uuid";
import { Epoch, Snowyflake } from "snowyflake";

export const isWasm = typeof window !== "undefined" || process.argv.includes("wasm");

export const ours = (node, options) => new Generator({ node, ...(isWasm && { state: "memory" }), ...options });
export const snowyflake = (node) => new Snowyflake({ workerId: BigInt(node), epoch: Epoch.Twitter });
export const snowflakeUuid = (node) => new Worker(node, 0);

export function sapphire(node) {
  const ids = new Snowflake(Epoch.Twitter);
  ids.workerId = node;
  return ids;
}

/** A call to each generator. Ours is on node 1 whatever the peers' node is. */
export function calls(peerNode = 1) {
  const [ids, snowy, gem, worker] = [ours(1), snowyflake(peerNode), sapphire(peerNode), snowflakeUuid(peerNode)];
  return {
    rimeid: () => ids.nextId(),
    snowyflake: () => snowy.nextId(),
    "@sapphire/snowflake": () => gem.generate(),
    "snowflake-uuid": () => worker.nextId(),
  };
}
