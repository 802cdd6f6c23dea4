package peers;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;

/** The poll thread of the baseline and the JDBC peers: it fetches, holds back full partitions and commits. */
final class PollLoop implements Peer.Consumption, ConsumerRebalanceListener {
    /** How long a revoked partition may work off its backlog, which spares the next owner repeats. */
    static final Duration DRAIN = Duration.ofSeconds(10);
    // Workers cannot signal room to a blocked poll cheaply, so a paused loop looks again soon.
    private static final Duration RECHECK = Duration.ofMillis(2);

    private final Map<TopicPartition, Backlog> backlogs = new HashMap<>();
    private final Thread thread = new Thread(this::run, "poll");
    private final Consumer<byte[], byte[]> consumer;
    private final String topic;
    private final Supplier<Intake> intakes;
    private Map<TopicPartition, OffsetAndMetadata> committed = Map.of();
    private volatile boolean closing;

    PollLoop(Consumer<byte[], byte[]> consumer, String topic, Supplier<Intake> intakes) {
        this.consumer = consumer;
        this.topic = topic;
        this.intakes = intakes;
    }

    @Override
    public void begin() {
        thread.start();
    }

    /** Waits out the current poll, since a wake-up could abort the commit of a hand-over. */
    @Override
    public void close() {
        closing = true;
        try {
            thread.join();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private void run() {
        consumer.subscribe(List.of(topic), this);
        long commitAt = System.nanoTime();
        while (!closing) {
            boolean paused = throttle();
            if (System.nanoTime() - commitAt >= 0) {
                commit();
                commitAt = System.nanoTime() + Peer.COMMIT_INTERVAL.toNanos();
            }
            // Rounded up, since poll would spin through a last fraction of a millisecond.
            long untilCommit = Math.max(0, commitAt - System.nanoTime()) / 1_000_000 + 1;
            var records = consumer.poll(paused ? RECHECK : Duration.ofMillis(untilCommit));
            for (var partition : records.partitions()) {
                backlogs.get(partition).add(records.records(partition));
            }
        }
        consumer.close(); // revokes every partition, and so commits
    }

    private boolean throttle() {
        var paused = consumer.paused();
        boolean anyFull = false;
        for (var entry : backlogs.entrySet()) {
            entry.getValue().advance();
            boolean full = entry.getValue().full();
            if (full && !paused.contains(entry.getKey())) {
                consumer.pause(List.of(entry.getKey()));
            } else if (!full && paused.contains(entry.getKey())) {
                consumer.resume(List.of(entry.getKey()));
            }
            anyFull |= full;
        }
        return anyFull;
    }

    private void commit() {
        var offsets = offsets(backlogs.keySet());
        if (!offsets.equals(committed)) {
            // After a failure the offsets still differ, so the next tick tries again.
            consumer.commitAsync(offsets, (sent, error) -> committed = error == null ? offsets : Map.of());
        }
    }

    private Map<TopicPartition, OffsetAndMetadata> offsets(Collection<TopicPartition> partitions) {
        var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (var partition : partitions) {
            Backlog backlog = backlogs.get(partition);
            backlog.advance();
            if (backlog.resumeAt() >= 0) {
                offsets.put(partition, new OffsetAndMetadata(backlog.resumeAt()));
            }
        }
        return offsets;
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(partition -> backlogs.put(partition, new Backlog(intakes.get())));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        settle(partitions, DRAIN);
        var offsets = offsets(partitions);
        backlogs.keySet().removeAll(partitions);
        try {
            consumer.commitSync(offsets);
        } catch (CommitFailedException | RebalanceInProgressException error) {
            System.err.println("the next owner will repeat some records: " + error);
        }
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        settle(partitions, Duration.ZERO);
        backlogs.keySet().removeAll(partitions);
    }

    /** Returns once no call of these partitions is running or will start. */
    private void settle(Collection<TopicPartition> partitions, Duration grace) {
        var leaving = partitions.stream().map(backlogs::get).toList();
        long deadline = System.nanoTime() + grace.toNanos();
        while (System.nanoTime() - deadline < 0 && leaving.stream().anyMatch(Backlog::busy)) {
            LockSupport.parkNanos(RECHECK.toNanos());
        }
        leaving.forEach(Backlog::cancel);
        while (leaving.stream().anyMatch(Backlog::busy)) {
            LockSupport.parkNanos(RECHECK.toNanos());
        }
    }
}
