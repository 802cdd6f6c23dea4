package peers;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * Emits "done" once the expected records are handled. It looks from a thread of its own, since a
 * count that each call could compare would have all the workers contend for it.
 */
final class DoneWatch {
    private static final Duration INTERVAL = Duration.ofMillis(2);

    private final Thread thread;
    private volatile boolean closed;

    DoneWatch(Tally tally, long records) {
        thread = Thread.ofPlatform().name("done-watch").start(() -> {
            while (records > 0 && !closed && tally.handled() < records) {
                LockSupport.parkNanos(INTERVAL.toNanos());
            }
            if (records > 0 && tally.handled() >= records) {
                Events.emit("done", Map.of());
            }
        });
    }

    /** No "done" follows this. */
    void close() {
        closed = true;
        try {
            thread.join();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }
}
