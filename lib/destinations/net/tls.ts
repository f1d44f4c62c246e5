import { X509Certificate } from 'node:crypto';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { codeOf, DeliveryError } from './causes.ts';

/** A destination's own TLS settings, as PEM. */
export interface TlsMaterial {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** A PEM that went through a one-line variable has its line breaks spelled out. */
export function withLineBreaks(pem: string): string {
  return pem.replaceAll('\\n', '\n');
}

/** A private CA takes the place of the public ones, unless `alsoPublic` is set. */
export function secureContextOf(material: TlsMaterial, { alsoPublic = false } = {}): SecureContext {
  const [ca, cert, key] = [material.ca, material.cert, material.key].map((pem) => pem && withLineBreaks(pem));
  try {
    // OpenSSL skips a CA that it cannot read, and the server's certificate would get the blame.
    if (ca) new X509Certificate(ca);
  } catch {
    throw new DeliveryError('the secret in caFromEnv is not a PEM certificate');
  }
  try {
    return createSecureContext({ ca: ca && alsoPublic ? [...rootCertificates, ca] : ca, cert, key });
  } catch (error) {
    throw new DeliveryError(
      `clientCertFromEnv and clientKeyFromEnv must hold a PEM certificate and its unencrypted key (${codeOf(error)})`,
    );
  }
}
