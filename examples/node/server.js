import cluster from "node:cluster";
import { createServer } from "node:http";
import { drizzle } from "drizzle-orm/node-postgres";
import { app } from "./app.js";
import { createTable } from "./schema.js";

const db = drizzle(process.env.DATABASE_URL);

if (cluster.isPrimary) {
  await db.execute(createTable);
  // Every worker uses the one node in RIMEID_NODE, and so does any that replaces it.
  for (let count = 0; count < 4; count++) cluster.fork();
  cluster.on("listening", (worker) => worker.once("exit", () => cluster.fork()));
} else {
  createServer(app(db)).listen(process.env.PORT ?? 3000, "127.0.0.1");
}
