//! Probing a listener that has no fixed port.

use std::{fs, io, path::Path};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::Error;

/// Succeeds if the plain HTTP listener that wrote `address_file` answers `path` with 200.
pub async fn probe(address_file: &Path, path: &str) -> Result<(), Error> {
    let address = fs::read_to_string(address_file)
        .map_err(|error| Error::failed(format!("{}: {error}", address_file.display())))?;
    let ask = async {
        let mut stream = TcpStream::connect(address.trim()).await?;
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        let mut status = [0; "HTTP/1.0 200".len()];
        stream.read_exact(&mut status).await?;
        io::Result::Ok(String::from_utf8_lossy(&status).into_owned())
    };
    match tokio::time::timeout(super::CONNECTION_TIMEOUT, ask).await {
        Ok(Ok(status)) if status.ends_with(" 200") => Ok(()),
        Ok(Ok(status)) => Err(Error::failed(format!("{path} answered {status}"))),
        Ok(Err(error)) => Err(Error::failed(format!("cannot ask for {path}: {error}"))),
        Err(_) => Err(Error::failed(format!("{path} did not answer in time"))),
    }
}
