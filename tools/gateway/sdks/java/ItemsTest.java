import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.ConsistencyLevel;
import com.azure.cosmos.CosmosContainer;
import com.azure.cosmos.models.CosmosBatch;
import com.azure.cosmos.models.CosmosBatchOperationResult;
import com.azure.cosmos.models.CosmosBulkOperations;
import com.azure.cosmos.models.CosmosContainerProperties;
import com.azure.cosmos.models.CosmosItemOperation;
import com.azure.cosmos.models.CosmosItemRequestOptions;
import com.azure.cosmos.models.CosmosPatchOperations;
import com.azure.cosmos.models.CosmosStoredProcedureProperties;
import com.azure.cosmos.models.CosmosStoredProcedureRequestOptions;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.UniqueKey;
import com.azure.cosmos.models.UniqueKeyPolicy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

class ItemsTest {
    private static final PartitionKey KEY = Farm.sack("", 0).key();

    private static Farm.Sack read(CosmosContainer container, String id) {
        return container.readItem(id, KEY, Farm.Sack.class).getItem();
    }

    @InBothModes
    void anItemLivesUnderAHierarchicalKey(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            Farm.Sack rice = Farm.sack("beras + padi 100% é", 5);
            var created = farm.sacks.createItem(rice);
            assertNull(created.getItem());
            assertTrue(created.getRequestCharge() > 1);
            boolean isDirect = created.getDiagnostics().toString().contains("rntbd://");
            assertEquals(mode == ConnectionMode.DIRECT, isDirect);
            Farm.assertStatus(409, () -> farm.sacks.createItem(rice, KEY, null));
            assertEquals(rice, read(farm.sacks, rice.id()));

            var unchanged = new CosmosItemRequestOptions().setIfNoneMatchETag(created.getETag());
            var again = farm.sacks.readItem(rice.id(), KEY, unchanged, Farm.Sack.class);
            assertEquals(304, again.getStatusCode());
            var first = new CosmosItemRequestOptions().setIfMatchETag(created.getETag());
            farm.sacks.replaceItem(Farm.sack(rice.id(), 6), rice.id(), KEY, first);
            Farm.assertStatus(412, () -> farm.sacks.replaceItem(rice, rice.id(), KEY, first));
            var heavier = CosmosPatchOperations.create().increment("/kg", 2);
            farm.sacks.patchItem(rice.id(), KEY, heavier, Farm.Sack.class);
            assertEquals(8, read(farm.sacks, rice.id()).kg());
            assertEquals(200, farm.sacks.upsertItem(rice).getStatusCode());

            farm.sacks.deleteItem(rice.id(), KEY, null);
            assertEquals(0, Farm.assertStatus(404, () -> read(farm.sacks, rice.id())).getSubStatusCode());
        }
    }

    @InBothModes
    void aUniqueKeyHoldsWithinItsPartition(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            var definition = Farm.definition("weighed");
            var unique = List.of(new UniqueKey(List.of("/kg")));
            definition.setUniqueKeyPolicy(new UniqueKeyPolicy().setUniqueKeys(unique));
            CosmosContainer weighed = farm.create(definition);
            weighed.createItem(Farm.sack("a", 5));
            weighed.createItem(new Farm.Sack("b", "west", "ani", "wet", 5));
            Farm.assertStatus(409, () -> weighed.createItem(Farm.sack("c", 5)));
        }
    }

    private static Map<String, Object> farmer(String id, String first, String last, int postcode) {
        var address = Map.of("postcode", postcode);
        return Map.of("id", id, "guild", "rice", "first", first, "last", last, "address", address);
    }

    @InBothModes
    void aUniqueKeyMayHaveSeveralPathsOrANestedOne(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            var name = new UniqueKey(List.of("/first", "/last"));
            var postcode = new UniqueKey(List.of("/address/postcode"));
            var definition = new CosmosContainerProperties("farmers", "/guild");
            definition.setUniqueKeyPolicy(new UniqueKeyPolicy().setUniqueKeys(List.of(name, postcode)));
            CosmosContainer farmers = farm.create(definition);
            farmers.createItem(farmer("1", "a", "x", 1));
            farmers.createItem(farmer("2", "a", "y", 2));
            Farm.assertStatus(409, () -> farmers.createItem(farmer("3", "a", "x", 3)));
            Farm.assertStatus(409, () -> farmers.createItem(farmer("4", "b", "z", 2)));
        }
    }

    @InBothModes
    void aBatchIsAllOrNothing(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            CosmosBatch good = CosmosBatch.createCosmosBatch(KEY);
            good.createItemOperation(Farm.sack("a", 1));
            good.patchItemOperation("a", CosmosPatchOperations.create().set("/kg", 2));
            good.readItemOperation("a");
            var done = farm.sacks.executeCosmosBatch(good);
            assertEquals(2, done.getResults().get(2).getItem(Farm.Sack.class).kg());

            CosmosBatch bad = CosmosBatch.createCosmosBatch(KEY);
            bad.deleteItemOperation("a");
            bad.deleteItemOperation("b");
            var results = farm.sacks.executeCosmosBatch(bad).getResults().stream();
            assertEquals(List.of(424, 404), results.map(CosmosBatchOperationResult::getStatusCode).toList());
            assertEquals(2, read(farm.sacks, "a").kg());
        }
    }

    @InBothModes
    void bulkGoesOnAfterASplit(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.fill(0, 1);
            farm.split();
            List<CosmosItemOperation> creates = new ArrayList<>();
            for (int kg = 0; kg < 300; kg++) {
                var sack = new Farm.Sack("s" + kg, "v" + kg % 10, "f" + kg % 3, "wet", kg);
                creates.add(CosmosBulkOperations.getCreateItemOperation(sack, sack.key()));
            }
            List<Integer> statuses = new ArrayList<>();
            for (var answer : farm.sacks.executeBulkOperations(creates)) {
                if (answer.getResponse() == null) {
                    throw new AssertionError("an operation got no response", answer.getException());
                }
                statuses.add(answer.getResponse().getStatusCode());
            }
            assertEquals(299, statuses.stream().filter(status -> status == 201).count());
            assertEquals(1, statuses.stream().filter(status -> status == 409).count());
        }
    }

    @InBothModes
    void aProcedureRunsAndLogs(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            String body = "function (kg) { console.log('é ' + kg); __.response.setBody(kg * 2); }";
            var scripts = farm.sacks.getScripts();
            scripts.createStoredProcedure(new CosmosStoredProcedureProperties("twice", body));
            var options = new CosmosStoredProcedureRequestOptions().setPartitionKey(KEY);
            options.setScriptLoggingEnabled(true);
            var answer = scripts.getStoredProcedure("twice").execute(List.of(21), options);
            assertEquals("42", answer.getResponseAsString());
            assertEquals("é 21", answer.getScriptLog().strip());
        }
    }

    @InBothModes
    void everyConsistencyLevelReadsItsWritesAndSeesRefusals(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            for (ConsistencyLevel level : ConsistencyLevel.values()) {
                try (var client = Server.client(mode).consistencyLevel(level).buildClient()) {
                    var sacks = client.getDatabase(farm.database.getId()).getContainer("sacks");
                    sacks.upsertItem(Farm.sack("a", level.ordinal()));
                    assertEquals(level.ordinal(), read(sacks, "a").kg());
                    Farm.assertStatus(404, () -> read(sacks, "b"));
                    Farm.assertStatus(400, () -> read(sacks, "b".repeat(2000)));
                }
            }
        }
    }

    @InBothModes
    void aClientOutlivesTheServerAndItsContainer(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.sacks.createItem(Farm.sack("a", 1));
            Server.killAndRestart();
            assertEquals(1, read(farm.sacks, "a").kg());

            try (var other = Server.client(mode).buildClient()) {
                var database = other.getDatabase(farm.database.getId());
                database.getContainer("sacks").delete();
                database.createContainer(Farm.definition("sacks"));
                database.getContainer("sacks").createItem(Farm.sack("a", 2));
            }
            assertEquals(2, read(farm.sacks, "a").kg());
        }
    }

    @InBothModes
    void anItemMayNotPassTwoMebibytes(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.database.createContainer("big", "/id");
            CosmosContainer big = farm.database.getContainer("big");
            Farm.assertStatus(413, () -> big.createItem(Map.of("id", "a", "text", "x".repeat(3 << 20))));
            big.createItem(Map.of("id", "a", "text", "x".repeat(200_000)));
        }
    }
}
