import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Api, Call, Query } from '../api.ts';
import { useMessages, useShell } from '../frame/shell.ts';
import { counted } from '../ui/parts.tsx';
import { type Resource, useResource } from './resource.ts';

export interface Pages<T> {
  readonly items: readonly T[];
  readonly count: number;
  readonly nextCursor: string | null;
}

export interface Paged<T> extends Resource<Pages<T>> {
  more(): Promise<void>;
}

/** The last list of each route, so that Back finds every row at once, while they are read again. */
const remembered = new Map<string, { key: string; pages: Pages<unknown> }>();

/** A listing of the API, whose answers hold their items in `member`. With `refreshMs`, its first page follows changes. */
export function usePaged<T>(path: string, member: string, query: Query, refreshMs?: number): Paged<T> {
  const { api, token, tenant } = useShell();
  const { announce } = useMessages();
  const key = JSON.stringify([token.id, tenant, query]);
  const currentKey = useRef(key);
  currentKey.current = key;

  async function extend(get: Api, earlier?: Pages<T>): Promise<Pages<T>> {
    type Answer = Record<string, T[]> & { nextCursor: string | null };
    const answer = await get<Answer>(path, { query: { ...query, cursor: earlier?.nextCursor } });
    const items = [...(earlier?.items ?? []), ...(answer[member] ?? [])];
    return { items, count: (earlier?.count ?? 0) + 1, nextCursor: answer.nextCursor };
  }

  const last = remembered.get(path);
  const list = useResource<Pages<T>>(
    key,
    async ({ get, previous }) => {
      let pages = await extend(get);
      while (pages.nextCursor && pages.count < (previous?.count ?? 1)) pages = await extend(get, pages);
      return pages;
    },
    {
      initial: last?.key === key ? (last.pages as Pages<T>) : undefined,
      refreshAfter: ({ count }) => (count === 1 ? refreshMs : undefined),
    },
  );
  useLayoutEffect(() => {
    if (!list.value) return;
    remembered.set(path, { key, pages: list.value });
  }, [list.value]);
  useLayoutEffect(() => {
    if (list.value)
      announce(`${counted(list.value.items.length, member.replace(/ies$/, 'y').replace(/s$/, ''), member)} shown`);
  }, [key, list.value?.items.length]);

  async function more(): Promise<void> {
    const pages = await extend(api, list.value);
    if (currentKey.current === key) list.set(pages);
  }
  return { ...list, more };
}

/** Every item of a listing. */
export async function readAll<T>(get: Api, path: string, member: string, call: Call = {}): Promise<T[]> {
  const items: T[] = [];
  for (let cursor: string | null = ''; cursor !== null; ) {
    const query: Query = { ...call.query, limit: '200', cursor };
    const page = await get<Record<string, T[]> & { nextCursor: string | null }>(path, { ...call, query });
    items.push(...(page[member] ?? []));
    cursor = page.nextCursor;
  }
  return items;
}
