import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Confluent Cloud's limits on "limited" topics. "strict" ones may only choose their cleanup. */
public class Limits implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        request.configs().forEach((key, value) -> {
            boolean limited = key.equals("segment.bytes") && Long.parseLong(value) < 50 << 20
                || key.equals("max.message.bytes") && Long.parseLong(value) > 8 << 20;
            if (request.topic().startsWith("limited") && limited
                || request.topic().startsWith("strict") && !key.equals("cleanup.policy")) {
                throw new PolicyViolationException(key + " is not allowed");
            }
        });
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
