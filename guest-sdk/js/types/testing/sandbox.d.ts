/**
 * Runs take turns, since each replaces globals.
 * @template T
 * @param {Sandbox} sandbox
 * @param {() => Promise<T>} work
 * @param {boolean} [hasTimerFunction]
 */
export function inside<T>({ env, http, metrics, logs }: Sandbox, work: () => Promise<T>, hasTimerFunction?: boolean): Promise<T>;
/**
 * One call of `log`. Its fields have been through JSON, as on their way to the host.
 */
export type LogLine = {
    level: import("../runtime.js").Level;
    message: string;
    fields: Record<string, unknown>;
};
export type Sandbox = {
    /**
     * The handler's whole environment.
     */
    env?: Record<string, string> | undefined;
    /**
     * Without it, every request is denied.
     */
    http?: FakeHttp | undefined;
    /**
     * Without it, every query is denied.
     */
    db?: import("./db.js").FakeDb | undefined;
    /**
     * Gets what the handler records.
     */
    metrics?: import("./metrics.js").FakeMetrics | undefined;
    /**
     * Gets the lines of `log`. Without it, they go to the console.
     */
    logs?: LogLine[] | undefined;
    /**
     * The processor's `state.max_value`. Without it, 256 KiB.
     */
    maxValueBytes?: number | undefined;
};
import { FakeHttp } from "./http.js";
