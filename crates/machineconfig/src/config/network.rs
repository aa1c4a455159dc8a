//! The ControllerConfig's fields that come from the Network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use plimsoll_api::{ControllerConfigSpec, Network, NetworkInfo};

use crate::quote::Quoted;

/// By convention the DNS service has the tenth address of the services' range.
const DNS_HOST: u8 = 10;

pub(super) fn fill(spec: &mut ControllerConfigSpec, network: &Network) -> Result<(), String> {
    let ranges = &network.spec.service_network;
    let addresses: Vec<_> = ranges
        .iter()
        .map(|range| dns_address(range))
        .collect::<Result<_, _>>()?;
    let first = addresses
        .first()
        .ok_or("service cidr is empty in Network")?;
    spec.cluster_dns_ip = first.to_string();
    let dual = addresses
        .iter()
        .any(|address| address.is_ipv4() != first.is_ipv4());
    let families = match (first, dual) {
        (IpAddr::V4(_), false) => "IPv4",
        (IpAddr::V6(_), false) => "IPv6",
        (IpAddr::V4(_), true) => "DualStack",
        (IpAddr::V6(_), true) => "DualStackIPv6Primary",
    };
    spec.ip_families = families.to_owned();

    let migration = network.status.migration.clone().unwrap_or_default();
    let types = [
        &migration.network_type,
        &network.status.network_type,
        &network.spec.network_type,
    ];
    spec.network_type = types
        .into_iter()
        .find(|name| !name.is_empty())
        .cloned()
        .unwrap_or_default();
    spec.network = migration.mtu.map(|mtu| {
        let mut info = NetworkInfo::default();
        info.mtu_migration = Some(mtu);
        info
    });
    Ok(())
}

fn dns_address(range: &str) -> Result<IpAddr, String> {
    let refuse = |why| format!("service cidr {} in Network {why}", Quoted(range));
    let parsed = range.split_once('/').and_then(|(address, prefix)| {
        let address: IpAddr = address.parse().ok()?;
        let width: u32 = if address.is_ipv4() { 32 } else { 128 };
        Some((address, width.checked_sub(prefix.parse().ok()?)?))
    });
    let (address, host_bits) = parsed.ok_or_else(|| refuse("is not an address range"))?;
    if host_bits <= DNS_HOST.ilog2() {
        return Err(refuse("is too small to hold the DNS service"));
    }
    Ok(match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(
            address.to_bits() & u32::MAX.unbounded_shl(host_bits) | u32::from(DNS_HOST),
        )
        .into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(
            address.to_bits() & u128::MAX.unbounded_shl(host_bits) | u128::from(DNS_HOST),
        )
        .into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn filled(ranges: &[&str], status: Value) -> Result<ControllerConfigSpec, String> {
        let network =
            json!({"spec": {"serviceNetwork": ranges, "networkType": "Wanted"}, "status": status});
        let mut spec = ControllerConfigSpec::default();
        fill(&mut spec, &serde_json::from_value(network).unwrap()).map(|()| spec)
    }

    #[test]
    fn the_first_range_gives_the_dns_address_and_the_primary_family() {
        let cases: [(&[&str], &str); 10] = [
            (&["172.30.0.0/16"], "172.30.0.10 IPv4"),
            (&["10.1.2.200/28"], "10.1.2.202 IPv4"),
            (&["1.2.3.4/0"], "0.0.0.10 IPv4"),
            (&["fd02::/112"], "fd02::a IPv6"),
            (&["172.30.0.0/16", "fd02::/112"], "172.30.0.10 DualStack"),
            (
                &["fd02::/112", "172.30.0.0/16"],
                "fd02::a DualStackIPv6Primary",
            ),
            (&[], "service cidr is empty in Network"),
            (
                &["10.0.0.0/29"],
                "service cidr \"10.0.0.0/29\" in Network is too small to hold the DNS service",
            ),
            (
                &["10.0.0.0/33"],
                "service cidr \"10.0.0.0/33\" in Network is not an address range",
            ),
            (
                &["10.0.0.0/16", "fd02::"],
                "service cidr \"fd02::\" in Network is not an address range",
            ),
        ];
        for (ranges, expected) in cases {
            let found = filled(ranges, json!({}))
                .map(|spec| format!("{} {}", spec.cluster_dns_ip, spec.ip_families));
            assert_eq!(found.unwrap_or_else(|error| error), expected);
        }
    }

    #[test]
    fn a_migration_outranks_the_status_and_the_status_the_spec() {
        let mtu = json!({"machine": {"to": 9000}});
        for (status, network_type, network) in [
            (json!({}), "Wanted", json!(null)),
            (json!({"networkType": "Running"}), "Running", json!(null)),
            (
                json!({"networkType": "Running", "migration": {"networkType": "Next"}}),
                "Next",
                json!(null),
            ),
            (
                json!({"networkType": "Running", "migration": {"mtu": mtu}}),
                "Running",
                json!({"mtuMigration": mtu}),
            ),
        ] {
            let spec = filled(&["172.30.0.0/16"], status).unwrap();
            assert_eq!(
                (spec.network_type.as_str(), json!(spec.network)),
                (network_type, network)
            );
        }
    }
}
