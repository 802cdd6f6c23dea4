/**
 * A log line for where there is no host.
 * @param {string} message
 * @param {[string, string][]} fields
 */
export function lineOf(message: string, fields: [string, string][]): string;
export namespace runtime {
    function environment(): Readonly<Record<string, string | undefined>>;
    let hasTimerFunction: boolean;
    let measure: ((metric: Metric, value: number, labels: [string, string][]) => void) | undefined;
    let log: (level: Level, message: string, fields: [name: string, json: string][]) => void;
    let query: (statement: import("./db.js").Statement, signal: AbortSignal | null | undefined, resolve: (rows: any) => void, reject: (error: unknown) => void) => void;
    let copyParams: ((params: readonly unknown[]) => unknown[]) | undefined;
    function frames(stack: string): string[];
}
export type Metric = {
    kind: "counter" | "gauge" | "histogram";
    name: string;
    buckets: number[];
};
export type Level = "error" | "warn" | "info" | "debug";
