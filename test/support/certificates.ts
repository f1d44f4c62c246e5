import { KeyObject } from 'node:crypto';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

async function issue(name, issuer, extension) {
  const { publicKey, privateKey } = await crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(Date.now() - 60_000),
    signingAlgorithm: ALGORITHM,
    publicKey,
    signingKey: issuer?.privateKey ?? privateKey,
    extensions: [extension],
  });
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' });
  return { name, privateKey, pem: { cert: `${certificate.toString('pem')}\n`, key } };
}

/** A root CA, an intermediate, and certificates for a server on loopback and for a client, as PEM. */
export async function makeCertificates() {
  const authority = new x509.BasicConstraintsExtension(true, undefined, true);
  const names = new x509.SubjectAlternativeNameExtension([
    { type: 'dns', value: 'localhost' },
    { type: 'dns', value: 'hooks.test' },
    { type: 'ip', value: '127.0.0.1' },
    { type: 'ip', value: '127.0.0.2' },
  ]);
  const root = await issue('root', undefined, authority);
  const intermediate = await issue('intermediate', root, authority);
  const { pem: leaf } = await issue('server', intermediate, names);
  const { pem: client } = await issue(
    'forwarder',
    root,
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
  );
  return { ca: root.pem.cert, leaf, client, server: { key: leaf.key, cert: leaf.cert + intermediate.pem.cert } };
}
