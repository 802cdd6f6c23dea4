package peers;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** A record in a backlog. The baseline links it without locks to the next one of its key. */
final class Task {
    enum State {
        PENDING,
        DONE,
        SKIPPED
    }

    final ConsumerRecord<byte[], byte[]> record;
    final ByteBuffer key;
    volatile State state = State.PENDING;
    volatile boolean cancelled;
    // Points at this task itself once its thread has moved on.
    private final AtomicReference<Task> next = new AtomicReference<>();

    Task(ConsumerRecord<byte[], byte[]> record) {
        this.record = record;
        key = record.key() == null ? null : ByteBuffer.wrap(record.key());
    }

    /** False if this task's thread has ended, so that {@code successor} needs its own. */
    boolean link(Task successor) {
        return next.compareAndSet(null, successor);
    }

    /** The successor, or null if there is none. Nothing can be linked afterwards. */
    Task takeNext() {
        return next.getAndSet(this);
    }
}
