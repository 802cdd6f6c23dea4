/** Keeps what the handler records, over any number of runs. */
export class FakeMetrics {
    /** @type {Measurement[]} */
    recorded: Measurement[];
    /** @type {Measurement[]} Those whose value or label names the host would refuse. */
    dropped: Measurement[];
    /**
     * With exactly these labels: a gauge's last value, or else the sum. `null` if it has none.
     * @param {string} name
     * @param {Labels} [labels]
     */
    value(name: string, labels?: Labels): number | null;
    /**
     * Each value that was recorded with exactly these labels, in order.
     * @param {string} name
     * @param {Labels} [labels]
     */
    values(name: string, labels?: Labels): number[];
    /**
     * A run calls it for each measurement.
     * @param {import("../runtime.js").Metric} metric
     * @param {number} value
     * @param {[string, string][]} labels
     */
    take({ kind, name }: import("../runtime.js").Metric, value: number, labels: [string, string][]): void;
    #private;
}
export type Labels = import("../metrics.js").Labels;
/**
 * One call of `add`, `set` or `observe`.
 */
export type Measurement = {
    kind: import("../runtime.js").Metric["kind"];
    name: string;
    value: number;
    labels: Record<string, string>;
};
