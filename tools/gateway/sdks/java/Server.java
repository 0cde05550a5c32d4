import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.CosmosClientBuilder;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** One {@code lumbung serve --emulator} for all tests, whose certificate this JVM trusts. */
final class Server {
    private static final String ENDPOINT = "https://localhost:8081/";
    private static final Path DIRECTORY = Path.of(System.getProperty("lumbung.directory"));
    private static Process process;
    private static String key;

    static {
        try {
            start();
            trustCertificate();
        } catch (IOException | GeneralSecurityException cause) {
            throw new IllegalStateException(cause);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> process.destroyForcibly()));
    }

    private Server() {}

    /** Direct mode is the SDK's default, so for that only the endpoint and the key are set. */
    static CosmosClientBuilder client(ConnectionMode mode) {
        CosmosClientBuilder builder = new CosmosClientBuilder().endpoint(ENDPOINT).key(key);
        return mode == ConnectionMode.GATEWAY ? builder.gatewayMode() : builder;
    }

    static void killAndRestart() {
        process.destroyForcibly().onExit().join();
        try {
            start();
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }

    private static void start() throws IOException {
        String store = DIRECTORY.resolve("store").toString();
        process =
                new ProcessBuilder(System.getenv("LUMBUNG"), "serve", store, "--emulator")
                        .redirectError(ProcessBuilder.Redirect.INHERIT)
                        .start();
        BufferedReader output = process.inputReader();
        key = output.readLine().split("AccountKey=")[1].replace(";", "");
    }

    private static void trustCertificate() throws IOException, GeneralSecurityException {
        KeyStore trusted = KeyStore.getInstance("JKS");
        trusted.load(null, null);
        try (var pem = Files.newInputStream(DIRECTORY.resolve("store/gateway/certificate.pem"))) {
            var certificate = CertificateFactory.getInstance("X.509").generateCertificate(pem);
            trusted.setCertificateEntry("lumbung", certificate);
        }
        Path path = DIRECTORY.resolve("trusted.jks");
        try (OutputStream file = Files.newOutputStream(path)) {
            trusted.store(file, new char[0]);
        }
        System.setProperty("javax.net.ssl.trustStore", path.toString());
    }
}
