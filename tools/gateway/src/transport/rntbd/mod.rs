//! Requests over RNTBD, which the .NET and Java SDKs call direct mode. A connection carries many
//! at once, and each response goes out when it is ready.

pub(crate) mod frame;
mod payload;
mod request;
pub(crate) mod response;

use std::io;
use std::pin::pin;
use std::sync::Arc;

use lumbung_server::{Activity, Body, Connection, HEADER_BYTES_MAX, STREAMS_MAX};
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::frame::{Head, LENGTH_BYTES};
use self::payload::Payload;
use self::response::{Frame, ReturnAddress};
use crate::account::Account;
use crate::exchange::Exchange;

pub(super) async fn serve(account: Arc<Account>, mut connection: Connection) {
    let (reader, writer) = tokio::io::split(connection.stream);
    let (responses, ready) = mpsc::channel(STREAMS_MAX as usize);
    let (limits, activity) = (&connection.server.limits, Activity::default());
    // Dropping the tasks stops the queries of a client that has gone.
    let mut tasks = JoinSet::new();
    let mut sending = pin!(send(BufWriter::new(writer), ready));
    let receiving = receive(
        &account,
        BufReader::new(reader),
        responses,
        &activity,
        &mut tasks,
    );
    tokio::select! {
        ended = receiving => match ended {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                tracing::warn!("closing a direct connection after a request: {cause}");
            }
            Err(_) => return,
        },
        _ = &mut sending => return,
        () = activity.until_closing(limits, &mut connection.is_stopping) => {}
    }
    _ = timeout(limits.transfer_timeout, sending).await;
}

/// Starts a task for each request. It ends when the next one cannot be found.
async fn receive(
    account: &Arc<Account>,
    mut reader: impl AsyncBufRead + Unpin,
    responses: Sender<Frame>,
    activity: &Activity,
    tasks: &mut JoinSet<()>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    // A request holds a place in the channel from now until its response is being written.
    while let Ok(place) = responses.clone().reserve_owned().await {
        read_head(&mut reader, &mut bytes).await?;
        let (head, in_flight) = (Head::decode(&bytes).map_err(malformed)?, activity.begin());
        if head.is_greeting() {
            place.send(response::welcome(&head));
            continue;
        }
        let address = ReturnAddress::of(&head).ok_or_else(|| malformed("it has no id"))?;
        let exchange = Exchange::begin(account.clone(), head.to_request()).await;
        let Payload { body, is_consumed } = match head.has_payload() {
            true => payload::read(&account.server, &mut reader, exchange.is_authorized()).await,
            false => Payload::consumed(Ok(Body::default())),
        };
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move {
            place.send(address.frame(exchange.answer(body).await));
            drop(in_flight);
        });
        if !is_consumed {
            break;
        }
    }
    Ok(())
}

async fn read_head(
    reader: &mut (impl AsyncBufRead + Unpin),
    bytes: &mut Vec<u8>,
) -> io::Result<()> {
    let length = reader.read_u32_le().await?;
    if length > HEADER_BYTES_MAX {
        return Err(malformed(format!(
            "its head is over {HEADER_BYTES_MAX} bytes"
        )));
    }
    bytes.resize((length as usize).saturating_sub(LENGTH_BYTES), 0);
    reader.read_exact(bytes).await.map(drop)
}

/// Ends once no response can come any more.
async fn send(mut writer: impl AsyncWrite + Unpin, mut ready: Receiver<Frame>) -> io::Result<()> {
    while let Some(frame) = ready.recv().await {
        writer.write_all(&frame.head).await?;
        writer.write_all(&frame.payload).await?;
        // Each response ends a TLS record. The Java SDK overwrites a response's payload with the
        // bytes that follow it in the same record.
        writer.flush().await?;
    }
    writer.shutdown().await
}

fn malformed(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}
