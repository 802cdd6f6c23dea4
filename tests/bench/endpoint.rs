//! An HTTP endpoint that answers each GET after 50 ms. It shares the cores with the contender, so it
//! does as little as it can.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const DELAY: Duration = Duration::from_millis(50);

/// Returns its URL. It serves until the process ends.
pub fn start() -> io::Result<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = runtime.block_on(async { socket.listen(4096) })?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || {
        runtime.block_on(async {
            loop {
                tokio::spawn(serve(listener.accept().await.expect("a connection").0));
            }
        })
    });
    Ok(url)
}

async fn serve(mut stream: TcpStream) -> io::Result<()> {
    let mut request = Vec::with_capacity(1024);
    while stream.read_buf(&mut request).await? > 0 {
        if request.ends_with(b"\r\n\r\n") {
            request.clear();
            tokio::time::sleep(DELAY).await;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await?;
        }
    }
    Ok(())
}
