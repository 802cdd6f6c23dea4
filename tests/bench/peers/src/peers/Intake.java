package peers;

import java.util.List;

/** Gets one partition's tasks run, each key's in order. Only the poll thread calls it. */
interface Intake {
    void accept(List<Task> tasks);

    /** The task is done, and has left the backlog. */
    default void forget(Task task) {}
}
