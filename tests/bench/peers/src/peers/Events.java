package peers;

import java.util.Map;

/** The only writer of stdout. */
final class Events {
    private Events() {}

    static void emit(String event, Map<String, ?> fields) {
        var line = Json.MAPPER.createObjectNode().put("event", event);
        fields.forEach(line::putPOJO);
        System.out.println(line);
        System.out.flush();
    }
}
