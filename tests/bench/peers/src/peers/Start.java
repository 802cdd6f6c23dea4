package peers;

import com.fasterxml.jackson.annotation.JsonProperty;

/** The start command. Only work that produces needs {@code output}. {@code records} is 0 if unknown. */
record Start(
        String brokers,
        String topic,
        String group,
        Work work,
        int concurrency,
        String output,
        String url,
        long records,
        @JsonProperty("state_dir") String stateDir) {
    Start {
        if (brokers == null || topic == null || group == null || work == null || concurrency < 1) {
            throw new IllegalArgumentException("start needs brokers, topic, group, work and a positive concurrency");
        }
        if (work.produces() && output == null) {
            throw new IllegalArgumentException(work + " needs an output topic");
        }
        if (work == Work.UPSERT && url == null) {
            throw new IllegalArgumentException(work + " needs a JDBC url");
        }
    }
}
