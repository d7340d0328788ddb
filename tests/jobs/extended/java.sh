#!/bin/sh
# javac, and a JVM that uses threads, files and a child, and survives a stack overflow.
set -eu
cat >Main.java <<'END'
import java.nio.file.*;
import java.util.stream.*;

public class Main {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(IntStream.range(0, 2_000_000).parallel().mapToObj(Integer::toString).distinct().count());
        Files.writeString(Path.of("note"), "from Java\n");
        System.out.println(new ProcessBuilder("cat", "note").inheritIO().start().waitFor());
        System.out.println(Runtime.getRuntime().availableProcessors());
        try {
            descend(0);
        } catch (StackOverflowError error) {
            System.out.println("overflowed");
        }
    }
}
END
javac Main.java
java Main
