import static org.junit.jupiter.api.Assertions.assertEquals;

import com.azure.cosmos.ChangeFeedProcessor;
import com.azure.cosmos.ChangeFeedProcessorBuilder;
import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.CosmosAsyncClient;
import com.azure.cosmos.CosmosAsyncDatabase;
import com.azure.cosmos.models.ChangeFeedPolicy;
import com.azure.cosmos.models.ChangeFeedProcessorItem;
import com.azure.cosmos.models.ChangeFeedProcessorOptions;
import com.azure.cosmos.models.CosmosChangeFeedRequestOptions;
import com.azure.cosmos.models.FeedRange;
import com.azure.cosmos.models.ThroughputProperties;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

class ChangeFeedTest {
    /** The processor delivers at least once, so repeats do not count. */
    private static void awaitWeights(BlockingQueue<Integer> delivered, Set<Integer> seen, int count)
            throws InterruptedException {
        while (seen.size() < count) {
            seen.add(delivered.take());
        }
    }

    @InBothModes
    void theProcessorFollowsASplit(ConnectionMode mode) throws InterruptedException {
        // The processor demands the bodies of the leases that it writes.
        var builder = Server.client(mode).contentResponseOnWriteEnabled(true);
        try (Farm farm = new Farm(mode);
                CosmosAsyncClient client = builder.buildAsyncClient()) {
            farm.database.createContainer("leases", "/id", ThroughputProperties.createManualThroughput(4000));
            CosmosAsyncDatabase database = client.getDatabase(farm.database.getId());
            BlockingQueue<Integer> delivered = new LinkedBlockingQueue<>();
            var options =
                    new ChangeFeedProcessorOptions()
                            .setStartFromBeginning(true)
                            .setFeedPollDelay(Duration.ofMillis(100));
            ChangeFeedProcessor processor =
                    new ChangeFeedProcessorBuilder()
                            .hostName("mill")
                            .feedContainer(database.getContainer("sacks"))
                            .leaseContainer(database.getContainer("leases"))
                            .options(options)
                            .handleLatestVersionChanges(
                                    changes -> changes.forEach(change -> delivered.add(change.getCurrent().get("kg").asInt())))
                            .buildChangeFeedProcessor();
            Set<Integer> seen = new TreeSet<>();
            farm.fill(0, 30);
            processor.start().block();
            awaitWeights(delivered, seen, 30);
            farm.split();
            farm.fill(30, 90);
            awaitWeights(delivered, seen, 90);
            processor.stop().block();
            assertEquals(89 * 90 / 2, seen.stream().mapToInt(kg -> kg).sum());
        }
    }

    @InBothModes
    void allVersionsArePulledFromAToken(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            var definition = Farm.definition("kept");
            definition.setChangeFeedPolicy(ChangeFeedPolicy.createAllVersionsAndDeletesPolicy(Duration.ofMinutes(10)));
            var kept = farm.create(definition);
            var now = CosmosChangeFeedRequestOptions.createForProcessingFromNow(FeedRange.forFullRange());
            String token = null;
            for (var page : kept.queryChangeFeed(now.allVersionsAndDeletes(), ChangeFeedProcessorItem.class).iterableByPage()) {
                token = page.getContinuationToken();
            }
            Farm.Sack sack = Farm.sack("a", 1);
            kept.createItem(sack);
            kept.upsertItem(sack);
            kept.deleteItem("a", sack.key(), null);

            List<String> operations = new ArrayList<>();
            var resumed = CosmosChangeFeedRequestOptions.createForProcessingFromContinuation(token);
            kept.queryChangeFeed(resumed, ChangeFeedProcessorItem.class)
                    .forEach(change -> operations.add(change.getChangeFeedMetaData().getOperationType().name()));
            assertEquals(List.of("CREATE", "REPLACE", "DELETE"), operations);
        }
    }
}
