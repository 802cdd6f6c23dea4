package peers;

import java.util.regex.Pattern;

final class Jars {
    private Jars() {}

    /** An artifact's name and version, from the class path so that only the pom states it. */
    static String version(String artifact) {
        var jar = Pattern.compile(artifact + "-([\\d.]+)\\.jar").matcher(System.getProperty("java.class.path"));
        if (!jar.find()) {
            throw new IllegalStateException(artifact + " is not on the class path");
        }
        return artifact + " " + jar.group(1);
    }
}
