import static org.junit.jupiter.api.Assertions.assertEquals;

import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.models.CosmosPermissionProperties;
import com.azure.cosmos.models.CosmosUserProperties;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.PermissionMode;

class PermissionsTest {
    @InBothModes
    void aTokenReadsOnlyItsKey(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.database.createContainer("villages", "/village");
            Farm.Sack own = Farm.sack("a", 1);
            farm.database.getContainer("villages").createItem(own);
            farm.database.createUser(new CosmosUserProperties().setId("reader"));
            PartitionKey east = new PartitionKey("east");
            var rights =
                    new CosmosPermissionProperties()
                            .setId("east")
                            .setContainerName("villages")
                            .setPermissionMode(PermissionMode.READ)
                            .setResourcePartitionKey(east);
            CosmosPermissionProperties granted;
            try (var operator = Server.client(mode).buildAsyncClient()) {
                var user = operator.getDatabase(farm.database.getId()).getUser("reader");
                user.createPermission(rights, null).block();
                granted = user.getPermission("east").read(null).block().getProperties();
            }

            try (var client = Server.client(mode).resourceToken(granted.getToken()).buildClient()) {
                var villages = client.getDatabase(farm.database.getId()).getContainer("villages");
                assertEquals(own, villages.readItem("a", east, Farm.Sack.class).getItem());
                Farm.assertStatus(403, () -> villages.deleteItem("a", east, null));
            }
        }
    }
}
