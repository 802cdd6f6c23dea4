// `node:process`.

import { process } from "../process.js";

export default process;
export const { env, nextTick } = process;
