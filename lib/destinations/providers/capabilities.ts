import type { Capabilities } from '../core/destination.ts';
import type { Destination } from './index.ts';
import { capabilities as pull } from './pull/destination.ts';
import { capabilities as rabbitmq } from './rabbitmq/destination.ts';
import { capabilities as sqs } from './sqs/destination.ts';
import { capabilities as webhook } from './webhook/destination.ts';

type Kind = Pick<Destination, 'provider'>;

/** Apart from the providers' table, so that a function which sends nothing loads no transport. */
const CAPABILITIES: Record<Kind['provider'], Capabilities> = { webhook, rabbitmq, sqs, pull };

export function capabilitiesOf({ provider }: Kind): Capabilities {
  return CAPABILITIES[provider];
}

export function isPulled(destination: Kind): boolean {
  return capabilitiesOf(destination).pulled === true;
}
