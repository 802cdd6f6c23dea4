package peers;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;

/** Runs each chain of the baseline's tasks on a virtual thread. */
final class Workers {
    private final ThreadFactory threads = Thread.ofVirtual().factory();
    private final Handler handler;
    private final Semaphore calls;

    Workers(Handler handler, int concurrency) {
        this.handler = handler;
        calls = new Semaphore(concurrency);
    }

    void start(Task head) {
        threads.newThread(() -> {
            for (Task task = head; task != null; task = task.takeNext()) {
                run(task);
            }
        }).start();
    }

    /** Does not wait for the output: the idempotent producer keeps a key's sends in order. */
    private void run(Task task) {
        for (boolean retried = false; ; retried = true) {
            calls.acquireUninterruptibly();
            try {
                if (task.cancelled) {
                    task.state = Task.State.SKIPPED;
                } else {
                    settle(task, handler.handle(task.record, retried));
                }
                return;
            } catch (Handler.TryAgain planned) {
                // The delay comes below, where it holds no permit.
            } finally {
                calls.release();
            }
            Handler.pause();
        }
    }

    private static void settle(Task task, CompletableFuture<Void> result) {
        if (result.isDone()) {
            task.state = Task.State.DONE;
        } else {
            result.thenRun(() -> task.state = Task.State.DONE);
        }
    }
}
