import { boolean, customType, pgTable, text } from "drizzle-orm/pg-core";
import { nextString } from "rimeid";

// A BIGINT in the database and a string everywhere else. A Number would round it, and JSON has no bigint.
const id = customType({ dataType: () => "bigint" });

export const orders = pgTable("orders", {
  id: id().primaryKey().$defaultFn(nextString),
  item: text().notNull(),
  paid: boolean().notNull().default(false),
});

export const createTable = `
  CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY, item text NOT NULL, paid boolean NOT NULL DEFAULT false)`;
