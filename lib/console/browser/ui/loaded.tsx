import type { ComponentChildren, VNode } from 'preact';
import { isFinal, sentenceOf } from '../api.ts';
import type { Resource } from '../hooks/resource.ts';
import { Button } from './button.tsx';
import { Loading } from './parts.tsx';

interface Props<T> {
  readonly from: Resource<T>;
  /** What is read, as the start of a sentence. */
  readonly what: string;
}

/** What was read, or that it is loading, or why it failed. A failed refresh leaves the last value in place. */
export function Loaded<T>({ from, what, children }: Props<T> & { children(value: T): ComponentChildren }): VNode {
  return (
    <>
      <ReadError from={from} what={what} />
      {from.value === undefined ? from.error === undefined && <Loading /> : children(from.value)}
    </>
  );
}

export function ReadError<T>({ from: { value, error, reload }, what }: Props<T>): VNode | null {
  if (error === undefined) return null;
  return (
    <div class="notice problem" data-state={value === undefined ? 'failed' : 'retrying'} role="alert">
      <p>
        <strong>{`${what} ${value === undefined ? 'could not be read' : 'may be out of date'}. `}</strong>
        {sentenceOf(error)}
      </p>
      {!isFinal(error) && <Button onPress={reload}>Try now</Button>}
    </div>
  );
}
