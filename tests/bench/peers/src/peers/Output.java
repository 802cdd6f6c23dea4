package peers;

import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The output topic. */
record Output(Producer<byte[], byte[]> producer, String topic) {
    /** Completes once the broker has confirmed the record. A failure voids the run. */
    CompletableFuture<Void> send(byte[] key, byte[] value) {
        var confirmed = new CompletableFuture<Void>();
        producer.send(new ProducerRecord<>(topic, key, value), (metadata, error) -> {
            if (error == null) {
                confirmed.complete(null);
            } else {
                Main.abort(error);
            }
        });
        return confirmed;
    }

    void flush() {
        producer.flush();
    }

    void close() {
        producer.close();
    }
}
