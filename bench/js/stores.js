// Leases and sequences in Node, on the store that stores.py has started.
import { Generator, Sequence } from "rimeid";
import { compare, sizes, waitOutLead } from "./method.js";

const store = process.env.BENCH_STORE;
const [leased, orders] = await Promise.all([Generator.open({ store }), Sequence.open("orders", { store })]);
const fixed = new Generator({ node: 1 });
await waitOutLead();

await compare("leased call", { rimeid: () => leased.nextId(), "floor: fixed node": () => fixed.nextId() });
await compare("sequence call", { rimeid: () => orders.nextId() });
for (const [measure, plan] of sizes("sequence batch", 1)) {
  await compare(measure, { rimeid: () => orders.nextIds(plan.batch) }, plan);
}
