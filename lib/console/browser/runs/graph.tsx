import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { StageView } from '../../../runs/view.ts';
import { stringifyNative } from '../../../sdk/native-json.ts';
import { type State, StateLabel } from '../ui/state.tsx';
import { type Linked, layOut } from './graph-layout.ts';
import { shownState } from './outlook.ts';

/** A graph shrinks to fit, until its names would be too small to read. Past that it scrolls. */
const MIN_ZOOM = 0.55;

export function Graph({ stages }: { stages: readonly StageView[] }): VNode {
  const nodes = stages.map((stage): Node => {
    const state = shownState(stage);
    return { ...stage, state, label: <StateLabel state={state} />, fired: stage.dispatchedAt !== undefined };
  });
  return <Diagram stages={nodes} />;
}

export interface Node extends Linked {
  /** It gives the colour. */
  readonly state: State;
  readonly label: ComponentChildren;
  readonly fired: boolean;
}

/** Pressing a stage goes to the element `stage-<operation>`. */
export function Diagram({ stages }: { stages: readonly Node[] }): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setRoom(frame.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (frame.current) observer.observe(frame.current);
    measure();
    return () => observer.disconnect();
  }, []);
  const shape = stringifyNative(stages.map(({ operation, needs }) => [operation, needs]));
  const { width, height, nodes, edges } = useMemo(() => layOut(stages, room), [room, shape]);
  const zoom = Math.min(1, Math.max(MIN_ZOOM, (room - 1) / width));
  const fired = new Set(stages.flatMap(({ operation, fired }) => (fired ? [operation] : [])));
  return (
    <div id="graph" class="graph" ref={frame}>
      <div style={{ width: `${width}px`, height: `${height}px`, zoom }}>
        <svg width={width} height={height} aria-hidden="true">
          {edges.map(({ from, to, onFailure, path }) => (
            <path
              key={`${from} ${to}`}
              d={path}
              class={`${fired.has(to) ? '' : 'idle'} ${onFailure ? 'on-failure' : ''}`}
            />
          ))}
        </svg>
        {stages.map((stage, index) => {
          const { operation } = stage;
          const { x = 0, y = 0, width: w = 0, height: h = 0 } = nodes[index] ?? {};
          return (
            <button
              type="button"
              key={operation}
              id={`node-${operation}`}
              class="node"
              data-state={stage.state}
              title={operation}
              style={{ left: `${x - w / 2}px`, top: `${y - h / 2}px`, width: `${w}px`, height: `${h}px` }}
              onClick={() => document.getElementById(`stage-${operation}`)?.focus()}
            >
              <span>{operation}</span>
              <small>{stage.label}</small>
            </button>
          );
        })}
      </div>
    </div>
  );
}
