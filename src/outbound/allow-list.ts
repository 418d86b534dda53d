// Which addresses a tenant may make a gateway contact.
import { BlockList, isIPv4 } from 'node:net';

/** How `outbound.allow` lists a URL's origin, if it does. */
export function listing(allow: readonly string[], url: URL): 'exact' | 'wildcard' | undefined {
  const hosts = allow
    .map((origin) => new URL(origin))
    .filter(({ protocol, port }) => protocol === url.protocol && port === url.port)
    .map(({ hostname }) => hostname);
  if (hosts.some((host) => !host.startsWith('*') && host === url.hostname)) return 'exact';
  return hosts.some((host) => host.startsWith('*') && url.hostname.endsWith(host.slice(1))) ? 'wildcard' : undefined;
}

/** Private, loopback, link-local, shared, multicast and otherwise reserved. */
const RESERVED_V4: readonly (readonly [string, number])[] = [
  ['0.0.0.0', 8],
  ['10.0.0.0', 8],
  ['100.64.0.0', 10],
  ['127.0.0.0', 8],
  ['169.254.0.0', 16],
  ['172.16.0.0', 12],
  ['192.0.0.0', 24],
  ['192.0.2.0', 24],
  ['192.168.0.0', 16],
  ['198.18.0.0', 15],
  ['198.51.100.0', 24],
  ['203.0.113.0', 24],
  ['224.0.0.0', 3],
];
/** An IPv6-only network reaches each IPv4 address under this prefix. */
const NAT64 = '64:ff9b::';

const routedV6 = new BlockList();
routedV6.addSubnet('2000::', 3, 'ipv6');
routedV6.addSubnet(NAT64, 96, 'ipv6');

const reserved = new BlockList();
for (const [network, bits] of RESERVED_V4) {
  reserved.addSubnet(network, bits, 'ipv4');
  reserved.addSubnet(NAT64 + network, 96 + bits, 'ipv6');
}
// Teredo and 6to4 wrap an IPv4 address, which may be private.
reserved.addSubnet('2001::', 23, 'ipv6');
reserved.addSubnet('2002::', 16, 'ipv6');
reserved.addSubnet('2001:db8::', 32, 'ipv6');

export function isPublicAddress(address: string): boolean {
  if (isIPv4(address)) return !reserved.check(address, 'ipv4');
  return routedV6.check(address, 'ipv6') && !reserved.check(address, 'ipv6');
}
