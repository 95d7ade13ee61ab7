import { initSync } from "#remote-glue";
import type { Backend } from "../backend.js";
import * as remote from "./remote.js";
// @ts-expect-error: Workers import a compiled module, and refuse to compile one from bytes.
import localModule from "./rimeid.wasm";
// @ts-expect-error: as above.
import remoteModule from "./rimeid-remote.wasm";
import { start } from "./wasm.js";

export const backend: Backend = start(
  () => localModule,
  async () => {
    initSync({ module: remoteModule });
    return remote;
  },
);
