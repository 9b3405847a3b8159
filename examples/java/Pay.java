// Verify a capture from your own pad, or ask for a signature on the customer's screen.
//   TILLSIGN_TOKEN=$(tillsign token) java Pay.java verify CUSTOMER FILE
//   TILLSIGN_TOKEN=$(tillsign token) java Pay.java screen CUSTOMER AMOUNT SCREEN
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.UUID;
import java.util.regex.Pattern;

public class Pay {
    static final String TILL = System.getenv().getOrDefault("TILLSIGN_URL", "http://127.0.0.1:8470");
    static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    static final String ID = UUID.randomUUID().toString(); // one for each payment, kept for its retries

    public static void main(String[] args) throws Exception {
        String outcome = args[0].equals("verify")
                ? verify(args[1], Files.readAllBytes(Path.of(args[2])))
                : onScreen(args[1], args[2], args[3]);
        System.out.println(outcome);
        System.exit(outcome.equals("accept") || outcome.equals("accepted") ? 0 : 1);
    }

    static String verify(String customer, byte[] capture) throws Exception {
        return field("decision", call("POST", "verify?customer=" + quoted(customer), capture));
    }

    static String onScreen(String customer, String amount, String screen) throws Exception {
        String terms = "&customer=" + quoted(customer) + "&amount=" + quoted(amount) + "&screen=" + quoted(screen);
        String payment = call("POST", "payments?id=" + ID + terms, new byte[0]);
        while (field("final", payment).equals("false")) {
            payment = call("GET", "payments?wait=25&id=" + ID, new byte[0]);
        }
        return field("state", payment);
    }

    /** Each of these requests is safe to repeat, so it rides out a lost answer or a restart. */
    static String call(String method, String path, byte[] body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(TILL + "/v1/" + path))
                .header("Authorization", "Bearer " + System.getenv("TILLSIGN_TOKEN"))
                .header("Idempotency-Key", ID)
                .timeout(Duration.ofSeconds(35))
                .method(method, HttpRequest.BodyPublishers.ofByteArray(body))
                .build();
        for (int triesLeft = 15; ; triesLeft--) {
            try {
                var answer = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
                if (answer.statusCode() < 300) return answer.body();
                boolean busy = answer.statusCode() == 429 || answer.statusCode() == 503;
                if (!busy || triesLeft == 0) throw new IllegalStateException(answer.body());
            } catch (IOException noAnswer) {
                if (triesLeft == 0) throw noAnswer;
            }
            Thread.sleep(2000);
        }
    }

    static String quoted(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8);
    }

    /** The JDK has no JSON parser. This reads only a field that holds one word. */
    static String field(String name, String json) {
        return Pattern.compile("[{,]\"" + name + "\":\"?(\\w+)").matcher(json).results().findFirst().orElseThrow().group(1);
    }
}
