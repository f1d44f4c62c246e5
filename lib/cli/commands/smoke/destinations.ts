import type { Session } from './call.ts';

interface Listed {
  readonly destinations: readonly { readonly operation: string }[];
  readonly operations: readonly { readonly operation: string }[];
}

/** Lends `use` a pull destination for each self-service operation for which the tenant has none. */
export async function withPullDestinations({ call, pass }: Session, use: () => Promise<void>): Promise<void> {
  const { destinations, operations } = await call<Listed>(200, 'GET', '/destinations');
  const vacant = operations.filter(({ operation }) => !destinations.some((own) => own.operation === operation));
  await using made = new AsyncDisposableStack();
  for (const { operation } of vacant) {
    const path = `/destinations/${operation}`;
    await call(201, 'PUT', path, { provider: 'pull' });
    made.defer(() => call(204, 'DELETE', path));
    await call(200, 'POST', `${path}/pause`);
    await call(200, 'POST', `${path}/resume`);
    pass(`the tenant stored, paused and resumed a destination for ${operation}`);
  }
  await use();
}
