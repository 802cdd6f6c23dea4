import { attempt } from "./tools.js";

const loadedAt = performance.now();

async function chunks(stream) {
  const all = [];
  for await (const chunk of stream) all.push(chunk);
  return all;
}

export const same = {
  "URL.canParse and URL.parse": () =>
    [["https://a.example/b c"], ["/b"], ["/b", "https://a.example"], ["/b", "a"], [""], [null]].map(
      (args) => [URL.canParse(...args), URL.parse(...args)],
    ),
  "a stream of text from an array": () =>
    chunks(
      ReadableStream.from(["é\ud83d", "\ude00", "", "\ud83d"]).pipeThrough(new TextEncoderStream()),
    ).then((all) => all.map((bytes) => bytes.join())),
  "a Blob as a stream and as a body": async () => [
    Buffer.concat(await chunks(new Blob(["a".repeat(200_000)]).stream())).length,
    await new Response(new Blob(["é"])).text(),
    new Response(new Blob([], { type: "text/csv" })).headers.get("content-type"),
  ],
  async "a response's clones"() {
    const response = new Response("[1]", { status: 201, headers: { a: "b" } });
    const [first, second] = [response.clone(), response.clone()];
    return [
      [first.status, first.headers.get("a"), response.bodyUsed],
      [await first.text(), await second.json(), await response.text(), response.bodyUsed],
      attempt(() => response.clone()),
      [new Response().clone().body, Response.error().status, Response.error().ok],
    ];
  },
  "the clock goes on from top-level code": () => [
    performance.now() >= loadedAt,
    Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 1000,
  ],
  "marks and measures"() {
    performance.mark("a", { startTime: 5 });
    performance.mark("b", { startTime: 8 });
    performance.measure("both", "a", "b");
    performance.measure("from", { start: "b", duration: 2 });
    performance.measure("to", { end: "b", duration: 1 });
    performance.clearMarks("a");
    return [
      performance
        .getEntriesByType("measure")
        .map(({ name, startTime, duration }) => [name, startTime, duration]),
      performance.getEntriesByName("b").length,
      attempt(() => performance.measure("none", "a")),
    ];
  },
};

export const refused = {
  "a message channel": {
    run: () => new MessageChannel().port1.close(),
    reason: "the sandbox has no MessageChannel; use an EventTarget",
  },
};
