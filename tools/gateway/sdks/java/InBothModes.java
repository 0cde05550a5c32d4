import com.azure.cosmos.ConnectionMode;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs a test in direct mode and in gateway mode. */
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest
@EnumSource(ConnectionMode.class)
@Timeout(120)
@interface InBothModes {}
