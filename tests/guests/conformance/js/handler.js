export { behave as handle } from "./behaviours.js";
