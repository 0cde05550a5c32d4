//! Serves the example: `tenants DIR [ADDRESS]`.

use std::error::Error;

use lumbung::Store;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let dir = arguments.next().ok_or("usage: tenants DIR [ADDRESS]")?;
    let address = arguments.next().unwrap_or("127.0.0.1:3000".into());

    let store = Store::open(dir)?;
    let listener = TcpListener::bind(address).await?;
    println!("serving at http://{}/", listener.local_addr()?);
    axum::serve(listener, tenants::service(store.clone())?)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;
    Ok(store.close()?)
}
