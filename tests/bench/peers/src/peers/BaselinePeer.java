package peers;

import java.util.Map;

/** Our own baseline: a plain KafkaConsumer, with a virtual thread for each key that has work. */
final class BaselinePeer implements Peer {
    @Override
    public String version() {
        return "own baseline on " + Clients.version();
    }

    @Override
    public Consumption prepare(Start start, Handler handler, Map<String, String> settings) {
        settings.putAll(Map.of(
                "threads", "one virtual thread for each key that has work",
                "calls in flight", String.valueOf(start.concurrency()),
                "pending records for each partition", String.valueOf(Backlog.LIMIT),
                "commit interval", COMMIT_INTERVAL.toMillis() + " ms",
                "drain on revoke", PollLoop.DRAIN.toMillis() + " ms at most",
                "retry", "in place, after " + Work.PAUSE.toMillis() + " ms"));
        var workers = new Workers(handler, start.concurrency());
        return new PollLoop(Clients.consumer(start, settings), start.topic(), () -> new Chains(workers));
    }
}
