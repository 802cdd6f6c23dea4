package peers;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** One partition's records from the oldest unfinished one on. Only the poll thread uses it. */
final class Backlog {
    static final int LIMIT = 10_000;

    private final ArrayDeque<Task> tasks = new ArrayDeque<>();
    private final Map<ByteBuffer, Task> newestOfKey = new HashMap<>();
    private long resumeAt = -1;

    void add(List<ConsumerRecord<byte[], byte[]>> records, Workers workers) {
        // Linking everything first lets one thread serve all the records of a key.
        var heads = new ArrayList<Task>();
        for (var record : records) {
            var task = new Task(record);
            tasks.add(task);
            Task previous = newestOfKey.put(task.key, task);
            if (previous == null || !previous.link(task)) {
                heads.add(task);
            }
        }
        heads.forEach(workers::start);
    }

    /** Drops the finished prefix. */
    void advance() {
        while (!tasks.isEmpty() && tasks.peek().state == Task.State.DONE) {
            Task task = tasks.remove();
            newestOfKey.remove(task.key, task);
            resumeAt = task.record.offset() + 1;
        }
    }

    /** The offset to commit, or -1 if nothing has finished. */
    long resumeAt() {
        return resumeAt;
    }

    boolean full() {
        return tasks.size() >= LIMIT;
    }

    boolean busy() {
        advance();
        return tasks.stream().anyMatch(task -> task.state == Task.State.PENDING);
    }

    /** Skips the records that have not begun. Newest first, so that none runs after a skipped one. */
    void cancel() {
        tasks.reversed().forEach(task -> task.cancelled = true);
    }
}
