// The worst call in a browser. Pages and workers share no node, so there is one thread only.
import { calls } from "./generators.js";
import { worst } from "./method.js";

await worst("one thread: worst", calls());
