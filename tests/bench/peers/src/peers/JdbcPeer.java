package peers;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.common.utils.Utils;

/** The baseline's poll loop, feeding a thread for each PostgreSQL connection. */
record JdbcPeer(int batchSize) implements Peer {
    static final JdbcPeer EACH = new JdbcPeer(1);
    /** Kafka's default max.poll.records. */
    static final JdbcPeer BATCH = new JdbcPeer(500);

    // A resumed partition waits for the fetch in flight, which may name only idle partitions.
    private static final Map<String, String> CONSUMER = Map.of("fetch.max.wait.ms", "100");

    @Override
    public String version() {
        return "JDBC driver " + Jars.version("postgresql") + " on " + Clients.version();
    }

    @Override
    public Set<Work> works() {
        return Set.of(Work.UPSERT);
    }

    @Override
    public Consumption prepare(Start start, Handler handler, Map<String, String> settings) {
        settings.putAll(Map.of(
                "connections", String.valueOf(start.concurrency()),
                "records in a transaction", batchSize + " at most",
                "pending records for each partition", String.valueOf(Backlog.LIMIT),
                "commit interval", COMMIT_INTERVAL.toMillis() + " ms",
                "drain on revoke", PollLoop.DRAIN.toMillis() + " ms at most"));
        var writers = Stream.generate(() -> new JdbcWriter(start.url(), batchSize, handler.tally()))
                .limit(start.concurrency())
                .toList();
        Intake intake = tasks -> share(tasks, writers);
        var loop = new PollLoop(Clients.consumer(start, CONSUMER, settings), start.topic(), () -> intake);
        return new Consumption() {
            @Override
            public void begin() {
                writers.forEach(JdbcWriter::begin);
                loop.begin();
            }

            @Override
            public void close() {
                loop.close();
                writers.forEach(JdbcWriter::close);
            }
        };
    }

    /** A key has one writer, which keeps its order and spares the transactions each other's locks. */
    private static void share(List<Task> tasks, List<JdbcWriter> writers) {
        var shares = writers.stream().map(writer -> new ArrayList<Task>()).toList();
        for (var task : tasks) {
            // The high bits, since the low ones chose the partition.
            shares.get((Utils.murmur2(task.record.key()) >>> 16) % shares.size()).add(task);
        }
        for (int i = 0; i < shares.size(); i++) {
            writers.get(i).add(shares.get(i));
        }
    }
}
