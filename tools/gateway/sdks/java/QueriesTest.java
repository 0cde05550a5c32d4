import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.models.CosmosItemIdentity;
import com.azure.cosmos.models.CosmosQueryRequestOptions;
import com.azure.cosmos.models.FeedResponse;
import com.azure.cosmos.models.PartitionKeyBuilder;
import com.azure.cosmos.models.SqlParameter;
import com.azure.cosmos.models.SqlQuerySpec;
import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

class QueriesTest {
    private static <T> List<T> all(Farm farm, String query, Class<T> type) {
        return farm.sacks.queryItems(query, new CosmosQueryRequestOptions(), type).stream().toList();
    }

    /** Reads each page through a new query, and splits the container after the second. */
    private static List<Integer> weightsResumed(Farm farm, String query) {
        List<Integer> weights = new ArrayList<>();
        String token = null;
        int pages = 0;
        do {
            var sacks = farm.sacks.queryItems(query, new CosmosQueryRequestOptions(), Farm.Sack.class);
            var rest = sacks.iterableByPage(token, 7).iterator();
            if (!rest.hasNext()) {
                break;
            }
            FeedResponse<Farm.Sack> page = rest.next();
            page.getResults().forEach(sack -> weights.add(sack.kg()));
            token = page.getContinuationToken();
            if (++pages == 2) {
                farm.split();
            }
        } while (token != null);
        return weights;
    }

    @InBothModes
    void anOrderedQueryResumesAcrossASplit(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.fill(0, 60);
            var weights = weightsResumed(farm, "SELECT * FROM c ORDER BY c.kg");
            assertEquals(IntStream.range(0, 60).boxed().toList(), weights);
        }
    }

    @InBothModes
    void aPlainQueryResumesAcrossASplit(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.fill(0, 60);
            var weights = weightsResumed(farm, "SELECT * FROM c").stream().sorted().toList();
            assertEquals(IntStream.range(0, 60).boxed().toList(), weights);
        }
    }

    @InBothModes
    void aPrefixReadsOnlyItsOwn(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.fill(0, 60);
            var prefix = new PartitionKeyBuilder().add("v3").add("f0").build();
            var options = new CosmosQueryRequestOptions().setPartitionKey(prefix);
            var scoped = farm.sacks.queryItems("SELECT VALUE c.kg FROM c", options, Integer.class);
            assertEquals(List.of(3, 33), scoped.stream().sorted().toList());

            var query =
                    new SqlQuerySpec(
                            "SELECT VALUE COUNT(1) FROM c WHERE c.village = @village",
                            new SqlParameter("@village", "v3"));
            var count = farm.sacks.queryItems(query, new CosmosQueryRequestOptions(), Integer.class);
            assertEquals(List.of(6), count.stream().toList());
        }
    }

    @InBothModes
    void rangesAreMerged(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            List<Farm.Sack> sacks = farm.fill(0, 60);
            assertEquals(List.of(29.5), all(farm, "SELECT VALUE AVG(c.kg) FROM c", Double.class));
            var farmers = all(farm, "SELECT DISTINCT VALUE c.farmer FROM c", String.class);
            assertEquals(List.of("f0", "f1", "f2"), farmers.stream().sorted().toList());
            var page = "SELECT VALUE c.kg FROM c ORDER BY c.kg DESC OFFSET 2 LIMIT 3";
            assertEquals(List.of(57, 56, 55), all(farm, page, Integer.class));
            var sums = "SELECT c.farmer, SUM(c.kg) AS kg FROM c GROUP BY c.farmer";
            var groups = all(farm, sums, JsonNode.class).stream().map(group -> group.get("kg").asInt());
            assertEquals(List.of(570, 590, 610), groups.sorted().toList());
            assertEquals(List.of(60), all(farm, "SELECT VALUE COUNT(1) FROM c WHERE NOT IS_BOOLEAN(c.kg)", Integer.class));

            List<Farm.Sack> some = sacks.subList(5, 20);
            var names = some.stream().map(sack -> new CosmosItemIdentity(sack.key(), sack.id()));
            var found = farm.sacks.readMany(names.toList(), Farm.Sack.class).getResults();
            assertEquals(Set.copyOf(some), Set.copyOf(found));
            Farm.assertStatus(400, () -> all(farm, "SELECT FROM", String.class));
        }
    }

    @InBothModes
    void theCatalogIsReadAndQueried(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            String name = farm.database.getId();
            assertEquals(name, farm.database.read().getProperties().getId());
            var query = new SqlQuerySpec("SELECT * FROM d WHERE d.id = @id", new SqlParameter("@id", name));
            assertEquals(1, farm.client.queryDatabases(query, null).stream().count());
            assertEquals(1, farm.database.readAllContainers().stream().count());
            assertEquals(12_000, farm.sacks.readThroughput().getProperties().getManualThroughput());
            assertFalse(farm.database.readAllUsers().iterator().hasNext());
            Farm.assertStatus(404, () -> farm.client.getDatabase("absent").read());
        }
    }
}
