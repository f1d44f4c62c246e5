import type { StageView } from '../../runs/view.ts';
import { byId, h, placed, svg } from './dom.ts';
import { stateLabel } from './parts.ts';

const NODE = { width: 168, height: 54 };
const GAP = { x: 64, y: 16 };

interface Edge {
  readonly from: string;
  readonly to: StageView;
  readonly onFailure: boolean;
}

interface Point {
  readonly x: number;
  readonly y: number;
}

/** A need waits for a stage by naming it, or by reading its result. */
function edgesOf(stages: readonly StageView[]): Edge[] {
  return stages.flatMap((to) =>
    to.needs.flatMap(({ operation, outcome, condition }) => {
      const [root, read] = condition?.path.split('.') ?? [];
      return stages
        .filter(
          (from) => from !== to && (from.operation === operation || (root === 'results' && from.operation === read)),
        )
        .map((from) => ({ from: from.operation, to, onFailure: outcome === 'failed' && from.operation === operation }));
    }),
  );
}

/** Each stage goes one column to the right of the last that it needs. A cycle is cut where it closes. */
function layOut(stages: readonly StageView[], edges: readonly Edge[]): Map<string, Point> {
  const columns = new Map<string, number>();
  const columnOf = (operation: string): number => {
    const known = columns.get(operation);
    if (known !== undefined) return known;
    columns.set(operation, -1);
    const column =
      1 + Math.max(-1, ...edges.filter(({ to }) => to.operation === operation).map(({ from }) => columnOf(from)));
    columns.set(operation, column);
    return column;
  };
  const rows: number[] = [];
  return new Map(
    stages.map(({ operation }) => {
      const column = columnOf(operation);
      const row = rows[column] ?? 0;
      rows[column] = row + 1;
      return [operation, { x: column * (NODE.width + GAP.x), y: row * (NODE.height + GAP.y) }];
    }),
  );
}

/** A curve with an arrowhead. One that spans several columns runs between the rows, and not behind a stage. */
function arrow(from: Point, to: Point): string {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x - 2, to.y + NODE.height / 2];
  const bend = (xa: number, ya: number, xb: number, yb: number): string =>
    `C${xa + GAP.x / 2} ${ya} ${xb - GAP.x / 2} ${yb} ${xb} ${yb}`;
  const lane = Math.min(from.y, to.y) + NODE.height + GAP.y / 2;
  const curve =
    Math.abs(x2 - x1) <= GAP.x
      ? bend(x1, y1, x2, y2)
      : `${bend(x1, y1, x1 + GAP.x, lane)}H${x2 - GAP.x}${bend(x2 - GAP.x, lane, x2, y2)}`;
  return `M${x1} ${y1}${curve}M${x2 - 5} ${y2 - 4}l5 4M${x2 - 5} ${y2 + 4}l5-4`;
}

export function graphOf(stages: readonly StageView[]): HTMLElement {
  const edges = edgesOf(stages);
  const points = layOut(stages, edges);
  const at = (operation: string): Point => points.get(operation) ?? { x: 0, y: 0 };
  const width = Math.max(0, ...[...points.values()].map(({ x }) => x + NODE.width));
  const height = Math.max(0, ...[...points.values()].map(({ y }) => y + NODE.height + GAP.y / 2 + 1));

  const arrows = edges.map(({ from, to, onFailure }) =>
    svg('path', {
      d: arrow(at(from), at(to.operation)),
      class: [!to.dispatchedAt && 'idle', onFailure && 'on-failure'].filter(Boolean).join(' '),
    }),
  );
  const nodes = stages.map(({ operation, state }) => {
    const { x, y } = at(operation);
    const onclick = (): void => byId(`stage-${operation}`).focus();
    const attributes = { id: `node-${operation}`, class: 'node', 'data-state': state, title: operation, onclick };
    const node = h('button', attributes, h('span', {}, operation), h('small', {}, stateLabel(state)));
    return placed(node, { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` });
  });
  const canvas = h('div', {}, svg('svg', { width, height, 'aria-hidden': 'true' }, arrows), nodes);
  return h('div', { id: 'graph', class: 'graph' }, placed(canvas, { width: `${width}px`, height: `${height}px` }));
}
