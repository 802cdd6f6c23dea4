import { define } from "./define.js";
import { Buffer } from "./node/buffer.js";

define(globalThis, { Buffer });
