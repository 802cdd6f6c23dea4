package peers;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The baseline's intake: it links each task behind the last of its key. */
final class Chains implements Intake {
    private final Map<ByteBuffer, Task> newestOfKey = new HashMap<>();
    private final Workers workers;

    Chains(Workers workers) {
        this.workers = workers;
    }

    @Override
    public void accept(List<Task> tasks) {
        // Linking everything first lets one thread serve all the records of a key.
        var heads = new ArrayList<Task>();
        for (var task : tasks) {
            Task previous = newestOfKey.put(task.key, task);
            if (previous == null || !previous.link(task)) {
                heads.add(task);
            }
        }
        heads.forEach(workers::start);
    }

    @Override
    public void forget(Task task) {
        newestOfKey.remove(task.key, task);
    }
}
