import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.CosmosClient;
import com.azure.cosmos.CosmosContainer;
import com.azure.cosmos.CosmosDatabase;
import com.azure.cosmos.CosmosException;
import com.azure.cosmos.models.CosmosContainerProperties;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.PartitionKeyBuilder;
import com.azure.cosmos.models.PartitionKeyDefinition;
import com.azure.cosmos.models.PartitionKeyDefinitionVersion;
import com.azure.cosmos.models.PartitionKind;
import com.azure.cosmos.models.ThroughputProperties;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.function.Executable;

/** A client with a database of its own, whose container {@code sacks} has two ranges. */
final class Farm implements AutoCloseable {
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Sack(String id, String village, String farmer, String season, int kg) {
        PartitionKey key() {
            return new PartitionKeyBuilder().add(village).add(farmer).add(season).build();
        }
    }

    final CosmosClient client;
    final CosmosDatabase database;
    final CosmosContainer sacks;

    Farm(ConnectionMode mode) {
        client = Server.client(mode).buildClient();
        String name = "farm " + UUID.randomUUID();
        client.createDatabaseIfNotExists(name);
        database = client.getDatabase(name);
        sacks = create(definition("sacks"));
    }

    static CosmosContainerProperties definition(String name) {
        var key =
                new PartitionKeyDefinition()
                        .setKind(PartitionKind.MULTI_HASH)
                        .setVersion(PartitionKeyDefinitionVersion.V2)
                        .setPaths(List.of("/village", "/farmer", "/season"));
        return new CosmosContainerProperties(name, key);
    }

    CosmosContainer create(CosmosContainerProperties definition) {
        var throughput = ThroughputProperties.createManualThroughput(12_000);
        database.createContainerIfNotExists(definition, throughput);
        return database.getContainer(definition.getId());
    }

    static Sack sack(String id, int kg) {
        return new Sack(id, "east", "ani", "wet", kg);
    }

    /** Writes sacks that weigh {@code from} to {@code to} kg, in ten villages of three farmers. */
    List<Sack> fill(int from, int to) {
        List<Sack> all =
                IntStream.range(from, to)
                        .mapToObj(kg -> new Sack("s" + kg, "v" + kg % 10, "f" + kg % 3, "wet", kg))
                        .toList();
        all.forEach(sacks::createItem);
        return all;
    }

    /** Splits through another client, so that this one keeps the old ranges. */
    void split() {
        try (CosmosClient operator = Server.client(ConnectionMode.GATEWAY).buildClient()) {
            CosmosContainer same = operator.getDatabase(database.getId()).getContainer("sacks");
            same.replaceThroughput(ThroughputProperties.createManualThroughput(40_000));
            assertTrue(same.getFeedRanges().size() >= 4);
        }
    }

    static CosmosException assertStatus(int status, Executable call) {
        CosmosException error = assertThrows(CosmosException.class, call);
        assertEquals(status, error.getStatusCode(), error::getShortMessage);
        return error;
    }

    @Override
    public void close() {
        database.delete();
        client.close();
    }
}
