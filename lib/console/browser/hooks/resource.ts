import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { SECOND } from '../../../contract/duration.ts';
import { type Api, isFinal } from '../api.ts';
import { useShell } from '../frame/shell.ts';

/** A read that hangs is given up. The next may take twice as long, so that a slow connection still gets there. */
const FIRST_TIMEOUT = 8 * SECOND;
const FIRST_RETRY = 2 * SECOND;
const MAX_DOUBLINGS = 4;

export interface Resource<T> {
  /** The last that was read. It stays when a later read fails. */
  readonly value?: T;
  readonly error?: unknown;
  /** Drops the read that is under way, and reads again. It never throws. */
  reload(): Promise<void>;
  /** Shows what a write has answered. */
  set(value: T): void;
}

export interface Reading<T> {
  readonly get: Api;
  readonly previous?: T;
  /** Shows a part while the rest is read. */
  show(part: T): void;
}

interface Options<T> {
  /** What to show until the first read is done. */
  readonly initial?: T;
  /** How long until it is read again, if ever. */
  refreshAfter?(value: T): number | undefined;
}

/** Reads whenever `key` changes, and again after a failure that may pass. A hidden tab waits until it is shown. */
export function useResource<T>(
  key: string,
  read: (reading: Reading<T>) => Promise<T>,
  options: Options<T> = {},
): Resource<T> {
  const { api } = useShell();
  const [state, setState] = useState<{ key: string; value?: T; error?: unknown }>();
  const latest = useRef({ api, read, options });
  latest.current = { api, read, options };
  const control = useRef<Pick<Resource<T>, 'reload' | 'set'>>(undefined);

  useLayoutEffect(() => {
    let value = options.initial;
    let failures = 0;
    let isDue = false;
    let hasEnded = false;
    let request = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;

    function stop(): void {
      request.abort();
      clearTimeout(timer);
      isDue = false;
    }
    function readAfter(delay: number | undefined): void {
      if (delay === undefined) return;
      timer = setTimeout(() => {
        isDue = true;
        catchUp();
      }, delay);
    }
    function catchUp(): void {
      if (!document.hidden && (isDue || failures > 0)) void reload();
    }
    function show(next: T): void {
      value = next;
      setState({ key, value });
    }
    function set(next: T): void {
      if (hasEnded) return;
      stop();
      failures = 0;
      show(next);
      readAfter(latest.current.options.refreshAfter?.(next));
    }
    async function reload(): Promise<void> {
      if (hasEnded) return;
      stop();
      request = new AbortController();
      const { signal } = request;
      const patience = 2 ** Math.min(failures, MAX_DOUBLINGS);
      const get: Api = (path, call) =>
        latest.current.api(path, { ...call, signal, timeoutMs: FIRST_TIMEOUT * patience });
      try {
        const next = await latest.current.read({ get, previous: value, show: (part) => signal.aborted || show(part) });
        if (!signal.aborted) set(next);
      } catch (error) {
        if (signal.aborted) return;
        setState({ key, value, error });
        if (isFinal(error)) return;
        failures++;
        readAfter(FIRST_RETRY * patience);
      }
    }

    control.current = { reload, set };
    addEventListener('online', catchUp);
    document.addEventListener('visibilitychange', catchUp);
    void reload();
    return () => {
      hasEnded = true;
      stop();
      removeEventListener('online', catchUp);
      document.removeEventListener('visibilitychange', catchUp);
    };
  }, [key]);

  return {
    ...(state?.key === key ? state : { value: options.initial }),
    reload: async () => control.current?.reload(),
    set: (value) => control.current?.set(value),
  };
}
