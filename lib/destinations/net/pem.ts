import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { codeOf } from './causes.ts';
import { withLineBreaks } from './tls.ts';

interface TlsNames {
  readonly caFromEnv?: string;
  readonly clientCertFromEnv?: string;
  readonly clientKeyFromEnv?: string;
}

const CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----/;

/** What is wrong with a destination's CA, client certificate and key, as far as `values` has them. */
export function tlsFaults(
  { caFromEnv = '', clientCertFromEnv = '', clientKeyFromEnv = '' }: TlsNames,
  values: ReadonlyMap<string, string>,
): { name: string; fault: string }[] {
  const [ca, cert, key] = [caFromEnv, clientCertFromEnv, clientKeyFromEnv].map((name) => values.get(name));
  const [certFault, ownFault] = [cert && certificateFault(cert), key && keyFault(key)];
  return [
    { name: caFromEnv, fault: ca && certificateFault(ca) },
    { name: clientCertFromEnv, fault: certFault },
    { name: clientKeyFromEnv, fault: ownFault || (cert && key && !certFault ? pairFault(cert, key) : undefined) },
  ].flatMap(({ name, fault }) => (fault ? [{ name, fault }] : []));
}

/** OpenSSL skips the certificates of a bundle that it cannot read, so each is read here. */
function certificateFault(value: string): string | undefined {
  const text = withLineBreaks(value);
  const starts = [...text.matchAll(new RegExp(CERTIFICATE, 'g'))].map(({ index }) => index);
  const readable = (start: number, at: number): boolean =>
    succeeds(() => new X509Certificate(text.slice(at === 0 ? 0 : start, starts[at + 1])));
  return starts.length > 0 && starts.every(readable) ? undefined : `is not a PEM certificate${hintFor(text)}`;
}

function keyFault(value: string): string | undefined {
  const text = withLineBreaks(value);
  // Without a passphrase, OpenSSL would ask the terminal for one.
  if (succeeds(() => createPrivateKey({ key: text, passphrase: '' }))) return undefined;
  return /ENCRYPTED/.test(text) ? 'is encrypted; remove its passphrase' : `is not a PEM private key${hintFor(text)}`;
}

function pairFault(certificate: string, privateKey: string): string | undefined {
  const [cert, key] = [withLineBreaks(certificate), withLineBreaks(privateKey)];
  if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey({ key, passphrase: '' }))) {
    return 'is not the key of the client certificate';
  }
  try {
    createSecureContext({ cert, key });
    return undefined;
  } catch (error) {
    return `cannot be used for TLS (${codeOf(error)})`;
  }
}

function hintFor(text: string): string {
  return /-----BEGIN [A-Z ]{1,40}----- *[^\s]/.test(text)
    ? '; its line breaks are lost, so pass the file as it is'
    : '';
}

function succeeds(read: () => unknown): boolean {
  try {
    read();
    return true;
  } catch {
    return false;
  }
}
