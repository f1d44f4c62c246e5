import { setTimeout as sleep } from 'node:timers/promises';

/** Waits until `look` gives something truthy, and returns that. It looks ever less often, to leave the work its core. */
export async function until(look, timeout = 60_000) {
  const since = Date.now();
  for (;;) {
    const found = await look();
    if (found) return found;
    if (Date.now() - since > timeout) throw new Error(`gave up waiting for ${look}`);
    await sleep(Math.min(400, 20 + (Date.now() - since) / 6));
  }
}
