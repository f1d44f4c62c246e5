import { lookup } from 'node:dns/promises';
import { connect, isIP, type Socket, type TcpNetConnectOpts } from 'node:net';
import ipaddr from 'ipaddr.js';
import { DeliveryError } from './causes.ts';

/** Where to connect. `addresses` have passed the guard, and the name is not resolved a second time. */
export interface Route {
  readonly host: string;
  readonly port: number;
  readonly addresses: readonly string[];
}

export interface Network {
  /** True on the local stack only. */
  readonly allowLoopback: boolean;
  resolve(host: string): Promise<readonly string[]>;
  dial(route: Route): Socket;
}

/**
 * How long one address may take before the next is tried. Node's default abandons it after a fraction of a second,
 * which a distant server or a single lost packet exceeds.
 */
const PATIENCE_MS = 2500;

export function socketOptions({ host, port, addresses }: Route): TcpNetConnectOpts {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  return {
    host,
    port,
    noDelay: true,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: PATIENCE_MS,
    lookup: (_host, _options, done) => process.nextTick(done, null, found),
  };
}

export function systemNetwork(allowLoopback: boolean): Network {
  // The system's resolver has few threads. Sharing a lookup keeps one name that hangs from taking them all.
  const lookups = new Map<string, Promise<string[]>>();
  return {
    allowLoopback,
    dial: (route) => connect(socketOptions(route)),
    resolve(host) {
      const addresses =
        lookups.get(host) ??
        // Lambda has no IPv6 route unless its VPC gives it one.
        lookup(host, { all: true, order: 'ipv4first' })
          .then((found) => found.map(({ address }) => address))
          .finally(() => lookups.delete(host));
      lookups.set(host, addresses);
      return addresses;
    },
  };
}

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** `unicast` for a public address. An IPv4-mapped address counts as the IPv4 address that it reaches. */
function rangeOf(text: string): string {
  const address = ipaddr.process(text);
  const range = address.range();
  return range === 'unicast' && address.kind() === 'ipv6' && !address.match(GLOBAL_IPV6) ? 'reserved' : range;
}

function isAllowed(address: string, allowLoopback: boolean): boolean {
  const range = rangeOf(address);
  return range === 'unicast' || (allowLoopback && range === 'loopback');
}

function withoutBrackets(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, '');
}

/** Whether the guard refuses this host without having to resolve it. */
export function isRefusedAddress(hostname: string, allowLoopback: boolean): boolean {
  const host = withoutBrackets(hostname);
  return isIP(host) !== 0 && !isAllowed(host, allowLoopback);
}

/** Resolves a host, and keeps the addresses that may be dialled. */
export async function findRoute(
  network: Network,
  target: { readonly hostname: string; readonly port: number; readonly allowPrivateNetwork: boolean },
): Promise<Route> {
  const host = withoutBrackets(target.hostname);
  const found = isIP(host) ? [host] : await network.resolve(host);
  const addresses = found.filter((address) => target.allowPrivateNetwork || isAllowed(address, network.allowLoopback));
  if (addresses.length > 0) return { host, port: target.port, addresses };
  const subject = isIP(host) ? host : `${host} resolves to ${found[0]}, which`;
  throw new DeliveryError(
    `${subject} is not a public address; set allowPrivateNetwork on the destination if that is intended`,
    { final: true },
  );
}
