//! Lets the binary find the RocksDB that `run` installed, and the libraries that RocksDB needs.

fn main() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    let Ok(link_dir) = std::env::var("ROCKSDB_LIB_DIR") else {
        println!("cargo::error=ROCKSDB_LIB_DIR is not set: build with benches/peers/run");
        return;
    };
    println!("cargo::rustc-link-arg=-Wl,-rpath,{link_dir}/../lib");
    // RocksDB needs the newer C++ runtime beside it. Unlike RUNPATH, RPATH also covers that.
    println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags");
    println!("cargo::rustc-link-arg=-Wl,--allow-shlib-undefined");
}
