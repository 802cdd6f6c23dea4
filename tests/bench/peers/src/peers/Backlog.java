package peers;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** One partition's records from the oldest unfinished one on. Only the poll thread uses it. */
final class Backlog {
    static final int LIMIT = 10_000;

    private final ArrayDeque<Task> tasks = new ArrayDeque<>();
    private final Intake intake;
    private long resumeAt = -1;

    Backlog(Intake intake) {
        this.intake = intake;
    }

    void add(List<ConsumerRecord<byte[], byte[]>> records) {
        var added = new ArrayList<Task>(records.size());
        for (var record : records) {
            added.add(new Task(record));
        }
        tasks.addAll(added);
        intake.accept(added);
    }

    /** Drops the finished prefix. */
    void advance() {
        while (!tasks.isEmpty() && tasks.peek().state == Task.State.DONE) {
            Task task = tasks.remove();
            intake.forget(task);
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
