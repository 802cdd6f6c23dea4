export namespace runtime {
    function environment(): Readonly<Record<string, string | undefined>>;
    function frames(stack: string): string[];
}
