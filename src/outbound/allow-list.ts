// Which addresses a tenant may make a gateway contact.
import ipaddr from 'ipaddr.js';

/** How `outbound.allow` lists a URL's origin, if it does. */
export function listing(allow: readonly string[], url: URL): 'exact' | 'wildcard' | undefined {
  const hosts = allow
    .map((origin) => new URL(origin))
    .filter(({ protocol, port }) => protocol === url.protocol && port === url.port)
    .map(({ hostname }) => hostname);
  if (hosts.some((host) => !host.startsWith('*') && host === url.hostname)) return 'exact';
  return hosts.some((host) => host.startsWith('*') && url.hostname.endsWith(host.slice(1))) ? 'wildcard' : undefined;
}

const GLOBAL_V6 = ipaddr.parseCIDR('2000::/3');
/** An IPv6-only network reaches each IPv4 address under this prefix. */
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

/** False for private, loopback, link-local and all other reserved addresses, and for those that wrap one. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address.kind() === 'ipv6') {
    if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(-4).join('.'));
    if (!address.match(GLOBAL_V6)) return false;
  }
  return address.range() === 'unicast';
}
