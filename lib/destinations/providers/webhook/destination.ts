import type { Capabilities, DestinationBase } from '../../core/destination.ts';

export const CLIENT_AUTHS = ['basic', 'basicUnencoded', 'form'] as const;
export type ClientAuth = (typeof CLIENT_AUTHS)[number];

export interface WebhookDestination extends DestinationBase {
  readonly provider: 'webhook';
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly headersFromEnv: Readonly<Record<string, string>>;
  readonly signingSecretFromEnv?: string;
  readonly oauth2?: {
    readonly tokenUrl: string;
    readonly clientIdFromEnv: string;
    readonly clientSecretFromEnv: string;
    readonly scope?: string;
    readonly audience?: string;
    readonly resource?: string;
    /** Without it: `basic`, and then `form` if that is refused. */
    readonly clientAuth?: ClientAuth;
  };
}

export const capabilities: Capabilities = {};
