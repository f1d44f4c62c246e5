import { createHmac } from 'node:crypto';
import type { Delivery } from '../../core/transport.ts';
import { DeliveryError } from '../../net/causes.ts';

const SIGNING_SECRET = /^(?:whsec_)?([A-Za-z0-9+/]{16,}={0,2})$/;

export const SIGNING_SECRET_FAULT = 'must be whsec_ and a base64 key, or several between spaces';
/** Each adds a signature to every request, and a pass over its body. */
const MAX_KEYS = 10;

export function isSigningSecret(secrets: string): boolean {
  const keys = secrets.trim().split(/\s+/);
  return keys.length <= MAX_KEYS && keys.every((secret) => SIGNING_SECRET.test(secret));
}

/**
 * Standard Webhooks (https://www.standardwebhooks.com), with one signature for each secret, so that a receiver may
 * hold either during a rotation. Node's HMAC takes the body's own bytes, with no copy as text.
 */
export function createSigner(name: string, secrets: string): (delivery: Delivery) => Record<string, string> {
  const keys = secrets
    .trim()
    .split(/\s+/)
    .map((secret) => {
      const key = SIGNING_SECRET.exec(secret)?.[1];
      if (key) return Buffer.from(key, 'base64');
      throw new DeliveryError(`the secret ${name} ${SIGNING_SECRET_FAULT}`);
    });
  return ({ executionId, webhookId = executionId, body }) => {
    const timestamp = String(Math.floor(Date.now() / 1000));
    const sign = (key: Buffer): string =>
      `v1,${createHmac('sha256', key).update(`${webhookId}.${timestamp}.`).update(body).digest('base64')}`;
    return { 'webhook-id': webhookId, 'webhook-timestamp': timestamp, 'webhook-signature': keys.map(sign).join(' ') };
  };
}
