import { initSync } from "#remote-glue";
import { type Packed, unpack } from "./packed.js";

declare const REMOTE_MODULE: Packed;

initSync({ module: unpack(REMOTE_MODULE) });

export * from "./remote.js";
