/**
 * @param {any} owner A record or a timer.
 * @returns {Db}
 */
export function dbOf(owner: any): Db;
/** Where a record or a timer keeps its call, its place in a batch, and its `db` once used. */
export const CALL: unique symbol;
export const PLACE: unique symbol;
/** The processor's PostgreSQL database. Parameters fill `$1`, `$2` and so on. */
export class Db {
    /** @param {Owner} owner */
    constructor(owner: Owner);
    /**
     * Reads now, and gives an object for each row. `Row` is not checked.
     * @template [Row=Record<string, unknown>]
     * @param {string} sql
     * @param {readonly unknown[]} [params]
     * @param {{ signal?: AbortSignal | null }} [options]
     * @returns {Promise<Row[]>}
     */
    query<Row = Record<string, unknown>>(sql: string, params?: readonly unknown[], options?: {
        signal?: AbortSignal | null;
    }): Promise<Row[]>;
    /**
     * Queues a write, which the host makes only if the call acks.
     * @param {string} sql
     * @param {readonly unknown[]} [params]
     * @param {{ expectRows?: number }} [options] How many rows it must affect.
     */
    execute(sql: string, params?: readonly unknown[], options?: {
        expectRows?: number;
    }): void;
    #private;
}
export type Statement = {
    sql: string;
    paramsJson: string;
    /**
     * A copy, in a unit test only.
     */
    params?: unknown[] | undefined;
    expectRows?: number | undefined;
};
export type Call = {
    /**
     * 0 once it has ended.
     */
    id: number;
    /**
     * Its records', if any has one.
     */
    statements?: (Statement[] | undefined)[] | undefined;
};
export type Owner = {
    [CALL]?: Call;
    [PLACE]?: number;
};
