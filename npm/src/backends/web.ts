import type { Backend } from "../backend.js";
import { type Packed, unpack } from "./packed.js";
import { start } from "./wasm.js";

declare const LOCAL_MODULE: Packed;

/** The module is inlined, because bundlers lose separate files and `fetch` is not synchronous. */
export const backend: Backend = start(
  () => unpack(LOCAL_MODULE),
  () => import("./web-remote.js"),
);
