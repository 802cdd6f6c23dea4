package peers;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** Obeys the driver's commands, one run at a time, in a JVM that stays warm. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws IOException {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        // A peer that lost a thread would otherwise just look slow.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> abort(error));
        serve(switch (args[0]) {
            case "parallel-consumer" -> new ParallelConsumerPeer();
            case "own-baseline" -> new BaselinePeer();
            case "kafka-streams" -> new StreamsPeer();
            case "jdbc-each" -> JdbcPeer.EACH;
            case "jdbc-batch" -> JdbcPeer.BATCH;
            default -> throw new IllegalArgumentException("unknown peer " + args[0]);
        });
        // parallel-consumer leaves idle threads behind, which would keep the JVM alive.
        System.exit(0);
    }

    static void abort(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private static void serve(Peer peer) throws IOException {
        Events.emit("ready", Map.of("version", peer.version(), "jvm", jvm()));
        var stdin = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Run run = null;
        for (String line; (line = stdin.readLine()) != null; ) {
            JsonNode message = Json.MAPPER.readTree(line);
            String command = message.path("command").asText();
            if (command.equals("start") && run == null) {
                run = new Run(peer, Json.MAPPER.treeToValue(message, Start.class));
            } else if (command.equals("stop") && run != null) {
                run.stop();
                run = null;
            } else {
                throw new IllegalArgumentException("unexpected command: " + line);
            }
        }
        if (run != null) {
            run.stop();
        }
    }

    private static String jvm() {
        var flags = ManagementFactory.getRuntimeMXBean().getInputArguments();
        return System.getProperty("java.vm.name") + " " + Runtime.version() + " " + String.join(" ", flags);
    }
}
