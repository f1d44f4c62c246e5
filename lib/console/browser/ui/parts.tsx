import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

export function Title({ children }: { children: string }): VNode {
  useLayoutEffect(() => {
    document.title = `${children} · Stagewire`;
  }, [children]);
  return <h1 tabIndex={-1}>{children}</h1>;
}

export function Card({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="card stack" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Rows without a value are left out. */
export function Facts({ rows }: { rows: Readonly<Record<string, ComponentChildren>> }): VNode | null {
  const given = Object.entries(rows).filter(([, value]) => value);
  if (given.length === 0) return null;
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Loading(): VNode {
  return <p class="loading">Loading…</p>;
}

export function Table({
  kind,
  columns,
  children,
}: {
  kind: string;
  columns: readonly string[];
  children: ComponentChildren;
}): VNode {
  return (
    <table class={`rows ${kind}`}>
      <thead>
        <tr>
          {columns.map((title) => (
            <th key={title} scope="col">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

interface SomeProps<T> {
  readonly of: readonly T[];
  readonly step: number;
  /** What the items are, in the plural. */
  readonly noun: string;
  /** Under this name, the list is as long as it was when the user comes back to it. */
  readonly rememberAs?: string;
  children(shown: readonly T[]): ComponentChildren;
}

const lengths = new Map<string | undefined, number>();

/** Draws the start of a list that may have thousands of items, and more on request. */
export function Some<T>({ of, step, noun, rememberAs, children }: SomeProps<T>): VNode {
  const [count, setCount] = useState(lengths.get(rememberAs) ?? step);
  function showMore(): void {
    if (rememberAs) lengths.set(rememberAs, 2 * count);
    setCount(2 * count);
  }
  return (
    <>
      {children(of.slice(0, count))}
      {of.length > count && (
        <button type="button" onClick={showMore}>
          {`Show more ${noun} (${(of.length - count).toLocaleString()} left)`}
        </button>
      )}
    </>
  );
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString()} ${count === 1 ? noun : plural}`;
}
