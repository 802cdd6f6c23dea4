package peers;

import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/** One connection, and the thread that writes what waits for it. A failure voids the run. */
final class JdbcWriter {
    private static final String UPSERT = "insert into bench (id, value, position) values (?, ?, ?)"
            + " on conflict (id) do update set value = excluded.value, position = excluded.position";

    // The backlogs bound it, so the poll thread never waits for one writer while others run dry.
    private final ArrayDeque<Task> waiting = new ArrayDeque<>();
    private final Thread thread = new Thread(this::run, "writer");
    private final Connection connection;
    private final int batchSize;
    private final Tally tally;
    private boolean closing;

    JdbcWriter(String url, int batchSize, Tally tally) {
        this.batchSize = batchSize;
        this.tally = tally;
        try {
            connection = DriverManager.getConnection(url);
            connection.setAutoCommit(batchSize == 1);
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    void begin() {
        thread.start();
    }

    synchronized void add(List<Task> tasks) {
        if (waiting.addAll(tasks)) {
            notify();
        }
    }

    void close() {
        synchronized (this) {
            closing = true;
            notify();
        }
        try {
            thread.join();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private void run() {
        try (connection; var statement = connection.prepareStatement(UPSERT)) {
            for (List<Task> batch; !(batch = take()).isEmpty(); ) {
                tally.called();
                write(statement, batch);
                for (var task : batch) {
                    tally.succeeded(task.record.offset());
                    task.state = Task.State.DONE;
                }
            }
        } catch (SQLException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Waits for one task, and never for more. Empty once closed. */
    private synchronized List<Task> take() throws InterruptedException {
        var batch = new ArrayList<Task>();
        while (batch.size() < batchSize) {
            Task task = waiting.poll();
            if (task == null) {
                if (closing || !batch.isEmpty()) {
                    break;
                }
                wait();
            } else if (task.cancelled) {
                task.state = Task.State.SKIPPED;
            } else {
                batch.add(task);
            }
        }
        return batch;
    }

    private void write(PreparedStatement statement, List<Task> batch) throws SQLException {
        if (batchSize == 1) {
            bind(statement, batch.getFirst());
            statement.executeUpdate();
            return;
        }
        for (var task : batch) {
            bind(statement, task);
            statement.addBatch();
        }
        statement.executeBatch();
        connection.commit();
    }

    private static void bind(PreparedStatement statement, Task task) throws SQLException {
        statement.setString(1, new String(task.record.key(), StandardCharsets.UTF_8));
        statement.setString(2, new String(task.record.value(), StandardCharsets.UTF_8));
        statement.setLong(3, task.record.offset());
    }
}
