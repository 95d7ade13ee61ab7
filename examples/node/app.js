import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { eq } from "drizzle-orm";
import { decode, parse, RimeidError } from "rimeid";
import { orders } from "./schema.js";

const page = readFileSync(new URL("index.html", import.meta.url));

async function findOrder(db, request) {
  if (request.method !== "POST") return [];
  if (request.url === "/orders") {
    const item = await text(request);
    return db.insert(orders).values({ item }).returning();
  }
  const [, given] = request.url.match(/^\/orders\/([^/]+)\/pay$/) ?? [];
  if (!given) return [];
  const id = String(parse(given));
  return db.update(orders).set({ paid: true }).where(eq(orders.id, id)).returning();
}

export const app = (db) => async (request, response) => {
  const reply = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  if (request.url === "/") return response.writeHead(200, { "content-type": "text/html" }).end(page);
  try {
    const [order] = await findOrder(db, request);
    if (order) reply(200, { ...order, placed: decode(order.id).time, worker: process.pid });
    else reply(404, { error: "not found" });
  } catch (error) {
    const isBadId = error instanceof RimeidError && ["invalid_id", "lost_digits"].includes(error.code);
    if (isBadId) return reply(400, { error: error.message });
    console.error(error);
    reply(500, { error: "the server failed" });
  }
};
