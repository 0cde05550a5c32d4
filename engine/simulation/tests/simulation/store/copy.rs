//! Copying a container under another partition key, while its writers go on and crashes come.

use fastrand::Rng;
use lumbung::{Container, ContainerDefinition, Json, Scope};
use lumbung_simulation::SimDisk;

use super::{MODES, Sacks, bodies, tiny};

fn target(sacks: &Sacks) -> Container {
    let definition = ContainerDefinition::new("by seal", ["/seal"]);
    sacks
        .container
        .database()
        .ensure_container(definition)
        .unwrap()
}

fn sorted(container: &Container) -> Vec<String> {
    let mut bodies = bodies(container, Scope::All).unwrap();
    bodies.sort();
    bodies
}

#[test]
fn a_copy_that_crashes_at_any_call_is_finished_by_a_new_job() {
    for durability in MODES {
        let disk = SimDisk::default();
        let sacks = Sacks::open(&disk, tiny(durability)).unwrap();
        sacks.fill(0..16).unwrap();
        let mut job = sacks.container.copy_to(&target(&sacks)).unwrap();
        disk.take_moments();
        job.run(|conflict| panic!("{conflict:?}")).unwrap();
        for moment in disk
            .take_moments()
            .iter()
            .filter(|moment| moment.call.kind.is_change())
        {
            let sacks = Sacks::open(
                &moment.disk().after_power_cut(moment.call.number),
                tiny(durability),
            )
            .unwrap();
            let (target, source) = (target(&sacks), sorted(&sacks.container));
            let missing = 16 - sorted(&target).len() as u64;
            assert_eq!(
                sacks
                    .container
                    .copy_to(&target)
                    .unwrap()
                    .run(|conflict| panic!("{conflict:?}"))
                    .unwrap(),
                missing
            );
            assert_eq!((sacks.count().unwrap(), sorted(&target)), (16, source));
        }
    }
}

#[test]
fn a_copy_follows_its_source_through_deletes_compactions_and_splits() {
    for seed in 0..2 {
        let (disk, mut rng) = (SimDisk::default(), Rng::with_seed(seed));
        let options = tiny(MODES[seed as usize % 2]).physical_partition_bytes_max(1000);
        let sacks = Sacks::open(&disk, options.clone()).unwrap();
        sacks.fill(0..12).unwrap();
        let mut job = sacks.container.copy_to(&target(&sacks)).unwrap();
        for round in 0..60 {
            let (id, barn) = (rng.u32(..12), rng.i32(0..7));
            match rng.u32(..10) {
                0 => _ = sacks.container.delete_all(barn).unwrap().run().unwrap(),
                1 => sacks.store.settle().unwrap(),
                2 | 3 => {
                    job.run(|conflict| panic!("{conflict:?}")).unwrap();
                    assert_eq!(
                        sorted(&target(&sacks)),
                        sorted(&sacks.container),
                        "seed {seed}"
                    );
                }
                _ => {
                    _ = sacks
                        .container
                        .upsert(Json(format!(
                            r#"{{"id":"{id}","barn":{barn},"seal":{}}}"#,
                            100 + round
                        )))
                        .unwrap()
                }
            }
        }
        job.run(|conflict| panic!("{conflict:?}")).unwrap();
        assert!(sacks.store.counters().splits > 0);
        sacks.store.sync().unwrap();
        let after = Sacks::open(&disk.after_power_cut(seed), options).unwrap();
        assert_eq!(
            sorted(&target(&after)),
            sorted(&sacks.container),
            "seed {seed}"
        );
    }
}
