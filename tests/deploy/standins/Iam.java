import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Takes a token that has the shape of MSK's, for one region and key. It checks no signature. */
public class Iam implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
        implements OAuthBearerToken {}

    public void handle(Callback[] callbacks) {
        if (callbacks[0] instanceof OAuthBearerValidatorCallback login) {
            String url = new String(Base64.getUrlDecoder().decode(login.tokenValue()));
            if (url.startsWith("https://kafka.us-east-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
                && url.contains("X-Amz-Credential=MADEUPKEY")) {
                long now = System.currentTimeMillis();
                login.token(new Token(login.tokenValue(), Set.of(), now + 900_000, "vendor", now));
            } else {
                login.error("invalid_token", null, null);
            }
        }
    }

    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

    public void close() {}
}
