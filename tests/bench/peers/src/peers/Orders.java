package peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.util.JsonRecyclerPools;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** The records' JSON. */
final class Orders {
    record Order(long id, String customer, long amount, String currency) {}

    record Invoice(long id, String customer, long total, String currency) {}

    // Jackson keeps its buffers per thread by default, so each virtual thread would allocate anew.
    private static final ObjectMapper MAPPER = new ObjectMapper(JsonFactory.builder()
            .recyclerPool(JsonRecyclerPools.sharedConcurrentDequePool())
            .build());
    private static final ObjectReader READER =
            MAPPER.readerFor(Order.class).without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    private static final ObjectWriter WRITER = MAPPER.writerFor(Invoice.class);
    private static final String SENT = "\"sent_us\":";

    private Orders() {}

    static byte[] invoice(byte[] value) {
        try {
            Order order = READER.readValue(value);
            long total = order.amount() * 119 / 100;
            return WRITER.writeValueAsBytes(new Invoice(order.id(), order.customer(), total, order.currency()));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Finds the one field without parsing the rest. */
    static long sentMicros(byte[] value) {
        var text = new String(value, StandardCharsets.ISO_8859_1);
        int start = text.indexOf(SENT) + SENT.length();
        return Long.parseLong(text, start, text.indexOf(',', start), 10);
    }
}
