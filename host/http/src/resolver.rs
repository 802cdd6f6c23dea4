//! DNS lookups. A destination that only a wildcard allows must have only public addresses. The
//! addresses that are checked are the ones that are dialled, so a name cannot change its answer in
//! between.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;

/// The function that resolves a name, which tests replace.
pub type Lookup = fn(Name) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>>;

#[derive(Clone)]
pub struct Resolver {
    pub lookup: Lookup,
    pub public_only: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the name has an address that is not public")]
pub struct NotPublic;

pub fn system_lookup(name: Name) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> {
    Box::pin(async move { Ok(tokio::net::lookup_host((name.as_str(), 0)).await?.collect()) })
}

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let (found, public_only) = ((self.lookup)(name), self.public_only);
        Box::pin(async move {
            let addresses = found.await?;
            if public_only && !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(NotPublic.into());
            }
            Ok(addresses.into_iter())
        })
    }
}

pub fn is_public(address: IpAddr) -> bool {
    let inner = |high: u16, low: u16| {
        is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address {
        IpAddr::V4(v4) => {
            // These ranges are "this network", multicast and reserved, carrier-grade NAT, protocol
            // assignments, and benchmarks.
            let special = matches!(
                v4.octets(),
                [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(special || v4.is_loopback() || v4.is_private() || v4.is_link_local())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // Mapped, NAT64 and 6to4 addresses all lead to an IPv4 one.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => inner(high, low),
            // A Teredo address leads to an IPv4 one too, but obscures it, so all are refused.
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use tower_service::Service;

    use super::*;

    /// Resolves a name that spells out its addresses, with `+` between them.
    fn stub(name: Name) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> {
        let addresses =
            name.as_str().split('+').map(|text| SocketAddr::new(text.parse().unwrap(), 0));
        Box::pin(std::future::ready(Ok(addresses.collect())))
    }

    #[tokio::test]
    async fn a_name_with_any_private_address_is_refused() {
        let mut resolver = Resolver { lookup: stub, public_only: true };
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split_whitespace() {
            let refused = resolver.call(format!("203.0.113.7+{address}").parse().unwrap()).await;
            assert!(refused.is_err_and(|error| error.is::<NotPublic>()), "{address}");
        }
        let public = "203.0.113.7+172.32.0.1+2001:db8::1+::ffff:203.0.113.7";
        assert_eq!(resolver.call(public.parse().unwrap()).await.unwrap().count(), 4);
    }
}
