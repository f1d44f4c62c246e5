/** How to reach AWS. A function passes nothing: the SDK reads its region, endpoint and role from the environment. */
export interface AwsOptions {
  readonly region?: string;
  readonly endpoint?: string;
  readonly credentials?: { readonly accessKeyId: string; readonly secretAccessKey: string };
}

interface ClientOptions extends AwsOptions {
  readonly cacheMiddleware: boolean;
  readonly requestHandler: { requestTimeout: number; throwOnRequestTimeout: boolean };
}

export function clientOptions(aws: AwsOptions, requestTimeout = 8000): ClientOptions {
  return {
    ...aws,
    // Otherwise the SDK sorts its middleware again for every call.
    cacheMiddleware: true,
    // By default it waits for ever, and without `throwOnRequestTimeout` its timeout only logs a warning.
    // A `connectionTimeout` would also count the wait for one of its pooled sockets, and so fail a busy client.
    requestHandler: { requestTimeout, throwOnRequestTimeout: true },
  };
}

export function lazy<T>(create: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= create();
    return value;
  };
}
