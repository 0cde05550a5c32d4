import static org.junit.jupiter.api.Assertions.assertEquals;

import com.azure.cosmos.ConnectionMode;
import com.azure.cosmos.models.CosmosPermissionProperties;
import com.azure.cosmos.models.CosmosUserProperties;
import com.azure.cosmos.models.PartitionKey;
import com.azure.cosmos.models.PermissionMode;
import java.util.List;

class PermissionsTest {
    @InBothModes
    void aTokenReadsOnlyItsKey(ConnectionMode mode) {
        try (Farm farm = new Farm(mode)) {
            farm.database.createContainer("villages", "/village");
            Farm.Sack own = Farm.sack("a", 1);
            farm.database.getContainer("villages").createItem(own);
            farm.database.createUser(new CosmosUserProperties().setId("reader"));
            var user = farm.database.getUser("reader");
            PartitionKey east = new PartitionKey("east");
            var rights =
                    new CosmosPermissionProperties()
                            .setId("east")
                            .setContainerName("villages")
                            .setPermissionMode(PermissionMode.READ)
                            .setResourcePartitionKey(east);
            user.createPermission(rights, null);
            var granted = user.getPermission("east").read(null).getProperties();

            try (var client = Server.client(mode).permissions(List.of(granted)).buildClient()) {
                var villages = client.getDatabase(farm.database.getId()).getContainer("villages");
                assertEquals(own, villages.readItem("a", east, Farm.Sack.class).getItem());
                Farm.assertStatus(403, () -> villages.deleteItem("a", east, null));
            }
        }
    }
}
