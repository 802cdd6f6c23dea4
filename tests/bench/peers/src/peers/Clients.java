package peers;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The Kafka clients, which are the same for every peer that does not make its own. */
final class Clients {
    private static final Map<String, String> CONSUMER = Map.of(
            "group.protocol", "classic",
            "partition.assignment.strategy", CooperativeStickyAssignor.class.getName(),
            "auto.offset.reset", "earliest",
            "enable.auto.commit", "false",
            "max.poll.records", "5000",
            // The default of 64 KiB makes each fetch take many reads. This lets the kernel size it.
            "receive.buffer.bytes", "-1");

    private static final Map<String, String> PRODUCER = Map.of(
            "enable.idempotence", "true",
            "acks", "all",
            "linger.ms", "5",
            "batch.size", "262144",
            "send.buffer.bytes", "-1");

    private Clients() {}

    static String version() {
        return Jars.version("kafka-clients");
    }

    static Consumer<byte[], byte[]> consumer(Start start, Map<String, String> settings) {
        return consumer(start, Map.of(), settings);
    }

    static Consumer<byte[], byte[]> consumer(Start start, Map<String, String> extra, Map<String, String> settings) {
        var tuning = new HashMap<>(CONSUMER);
        tuning.putAll(extra);
        var config = configure("consumer.", tuning, start, settings);
        config.put("group.id", start.group());
        return new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    static Producer<byte[], byte[]> producer(Start start, Map<String, String> settings) {
        var config = configure("producer.", PRODUCER, start, settings);
        return new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private static Map<String, Object> configure(
            String prefix, Map<String, String> tuning, Start start, Map<String, String> settings) {
        tuning.forEach((name, value) -> settings.put(prefix + name, value));
        var config = new HashMap<String, Object>(tuning);
        config.put("bootstrap.servers", start.brokers());
        return config;
    }
}
