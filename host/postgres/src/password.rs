//! The password for a new connection. Files are read each time, so that it can be rotated.

use std::io;
use std::path::Path;

use encoding_rs::UTF_8;

use crate::address::{Address, Server};
use crate::error::Error;

pub fn find(address: &Address, server: &Server) -> Result<String, Error> {
    if let Some(file) = &address.password_file {
        let text = read(file)
            .map_err(|error| Error::Lost(format!("{} cannot be read: {error}", file.display())))?;
        return match text.trim_end_matches(['\r', '\n']) {
            "" => Err(Error::Lost(format!("{} is empty; put the password in it", file.display()))),
            password => Ok(password.to_owned()),
        };
    }
    let listed = || {
        let (text, port) = (read(address.passfile.as_ref()?).ok()?, server.port.to_string());
        let mut hosts = [&*server.host].into_iter().chain(server.is_local().then_some("localhost"));
        hosts.find_map(|host| in_passfile(&text, [host, &port, &address.database, &address.user]))
    };
    let lacking = "it asks for a password; put one in the URL, `postgres.password_file`, PGPASSWORD or ~/.pgpass";
    address.password.clone().or_else(listed).ok_or_else(|| Error::Lost(lacking.to_owned()))
}

fn read(path: &Path) -> io::Result<String> {
    Ok(UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

/// Each line is `host:port:database:user:password`, where `*` matches anything.
fn in_passfile(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut chars) = (vec![String::new()], line.chars());
        while let Some(c) = chars.next() {
            match c {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(chars.next()),
                c => fields.last_mut()?.push(c),
            }
        }
        let matches =
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_comes_from_a_file_however_that_was_saved() {
        let dir = tempfile::tempdir().unwrap();
        let (own, list) = (dir.path().join("own"), dir.path().join("list"));
        std::fs::write(
            &list,
            "\u{feff}# why\r\nh:1:*:other:no\r\n\r\nh:*:d:u:a\\:b\\\\\r\n*:*:*:*:late",
        )
        .unwrap();
        let mut address =
            Address::parse(&format!("host=h user=u dbname=d passfile={}", list.display()), &|_| {
                None
            })
            .unwrap();
        assert_eq!(find(&address, &address.servers[0]).unwrap(), r"a:b\");
        address.password_file = Some(own.clone());
        for text in [&b" p w\n"[..], b"\xef\xbb\xbf p w\r\n", b"\xff\xfe \0p\0 \0w\0"] {
            std::fs::write(&own, text).unwrap();
            assert_eq!(find(&address, &address.servers[0]).unwrap(), " p w");
        }
    }
}
