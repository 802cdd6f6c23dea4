package peers;

import java.time.Duration;

enum Work {
    EMPTY,
    TRANSFORM,
    WAIT,
    RETRY,
    LATENCY,
    TRACE;

    /** Both the simulated call and the delay before a retry. */
    static final Duration PAUSE = Duration.ofMillis(10);

    boolean produces() {
        return this == TRANSFORM || this == TRACE;
    }
}
