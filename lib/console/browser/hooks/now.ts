import { useEffect, useState } from 'preact/hooks';

/** The time, with a render each `stepMs` so that ages and countdowns move. Without a step they stand still. */
export function useNow(stepMs: number | undefined): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (stepMs === undefined) return undefined;
    const timer = setInterval(() => tick(Date.now()), stepMs);
    return () => clearInterval(timer);
  }, [stepMs]);
  return Date.now();
}
