package peers;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.time.Duration;

enum Work {
    EMPTY,
    TRANSFORM,
    WAIT,
    RETRY,
    LATENCY,
    TRACE,
    COUNT,
    @JsonProperty("count-wait")
    COUNT_WAIT,
    FORWARD,
    UPSERT;

    /** Both the simulated call and the delay before a retry. */
    static final Duration PAUSE = Duration.ofMillis(10);

    boolean produces() {
        return this == TRANSFORM || this == TRACE || this == FORWARD;
    }
}
