import { messageOf } from '../../contract/errors.ts';

/** A failed attempt, in words that are safe to record: whatever it quotes has been through `excerpt`. */
export class DeliveryError extends Error {
  override readonly name = 'DeliveryError';
  /** No retry would help. */
  readonly final: boolean;
  readonly retryAfterMs?: number;

  constructor(message: string, { final = false, retryAfterMs }: { final?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.final = final;
    this.retryAfterMs = retryAfterMs;
  }
}

const INCOMPLETE_CHAIN =
  'the certificate chain is incomplete, or ends at an unknown CA; the server must send its intermediate ' +
  'certificates, and a private CA goes in caFromEnv';
const UNTRUSTED = 'the certificate is self-signed or from a private CA; put that CA in caFromEnv';
const CLIENT_CERTIFICATE = 'the server refused the client certificate; check clientCertFromEnv';
export const CLOSED = 'the server closed the connection before it answered';
const NO_ROUTE = "there is no route to the host; in a VPC, check the forwarder's subnets and NAT gateway";

/** By the `code` of Node's error. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^(ENOTFOUND|ENODATA)$/, 'the host name does not resolve; check its spelling and its DNS record'],
  [/^EAI_/, 'DNS gave no answer for the host name'],
  [/^ECONNREFUSED$/, 'the connection was refused; nothing listens on that port'],
  [/^ETIMEDOUT$/, 'the connection timed out; a firewall may be dropping it'],
  [/^(EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL)$/, NO_ROUTE],
  [/^(ECONNRESET|EPIPE)$/, CLOSED],
  [/^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/, INCOMPLETE_CHAIN],
  [/SELF_SIGNED_CERT/, UNTRUSTED],
  [/^CERT_HAS_EXPIRED$/, "the server's certificate has expired"],
  [/^CERT_NOT_YET_VALID$/, "the server's certificate is not valid yet"],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, "the server's certificate is for another host name"],
  [/ALERT_CERTIFICATE_REQUIRED$/, 'the server wants a client certificate; set clientCertFromEnv and clientKeyFromEnv'],
  [/ALERT_(UNKNOWN_CA|BAD_CERTIFICATE|CERTIFICATE_\w+)$/, CLIENT_CERTIFICATE],
  [/ALERT_HANDSHAKE_FAILURE$/, 'the server refused the TLS handshake; it may want a client certificate'],
  [/(ALERT_PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL)$/, 'the server offers no TLS version from 1.2 on'],
  [/^(EPROTO|ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG))$/, 'the port does not speak TLS'],
  [/^HPE_HEADER_OVERFLOW$/, "the answer's headers are too large"],
  [/^HPE_/, 'the answer is not HTTP'],
];

export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? '');
}

/** What went wrong, for an operator. `quote` makes a message that is not ours safe to repeat. */
export function causeOf(error: unknown, quote: (text: string) => string): string {
  if (error instanceof DeliveryError) return error.message;
  const code = codeOf(error);
  const known = CAUSES.find(([pattern]) => pattern.test(code));
  return known ? `${known[1]} (${code})` : `the connection failed: ${quote(messageOf(error))}`;
}
