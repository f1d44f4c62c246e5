import { Graph, layout } from '@dagrejs/dagre';
import { leavesOf, type Need } from '../../../workflow/definition.ts';

export interface Linked {
  readonly operation: string;
  readonly needs: readonly Need[];
}

interface Point {
  readonly x: number;
  readonly y: number;
}

interface Edge {
  readonly from: string;
  readonly to: string;
  readonly onFailure: boolean;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** Each stage's centre and size, at its index. */
  readonly nodes: readonly (Point & { readonly width: number; readonly height: number })[];
  readonly edges: readonly (Edge & { readonly path: string })[];
}

type Direction = 'LR' | 'TB';

const NODE = { height: 52, minWidth: 122, maxWidth: 210, perCharacter: 9.2, padding: 26 };

/** A need waits for a stage by naming it, or by reading its result. */
function edgesOf(stages: readonly Linked[]): Edge[] {
  return stages.flatMap(({ operation: to, needs }) =>
    stages.flatMap(({ operation: from }) => {
      const links = needs.filter(
        ({ operation, condition }) =>
          operation === from || leavesOf(condition).some(({ path }) => `${path}.`.startsWith(`results.${from}.`)),
      );
      const onFailure = links.every(({ operation, outcome }) => outcome !== undefined && operation === from);
      return from !== to && links.length > 0 ? [{ from, to, onFailure }] : [];
    }),
  );
}

/** From left to right if that fits in `room`, and otherwise in whichever direction is narrower. */
export function layOut(stages: readonly Linked[], room: number): Layout {
  const across = layOutIn('LR', stages);
  if (across.width <= room) return across;
  const down = layOutIn('TB', stages);
  return down.width < across.width ? down : across;
}

function layOutIn(rankdir: Direction, stages: readonly Linked[]): Layout {
  const graph = new Graph();
  graph.setGraph({ rankdir, nodesep: 14, edgesep: 8, ranksep: rankdir === 'LR' ? 44 : 30, marginx: 4, marginy: 4 });
  // By index, because an operation may have any name, such as `constructor`.
  const idOf = (operation: string): string => `s${stages.findIndex((stage) => stage.operation === operation)}`;
  for (const { operation } of stages) {
    const width = Math.min(NODE.maxWidth, Math.max(NODE.minWidth, operation.length * NODE.perCharacter + NODE.padding));
    graph.setNode(idOf(operation), { width, height: NODE.height });
  }
  const edges = edgesOf(stages);
  for (const { from, to } of edges) graph.setEdge(idOf(from), idOf(to), {});
  layout(graph);

  const nodeOf = (operation: string): Layout['nodes'][number] => graph.node(idOf(operation));
  /** The middle of the side of a stage that faces `other`. */
  const port = (operation: string, other: Point): Point => {
    const { x, y, width, height } = nodeOf(operation);
    return rankdir === 'LR'
      ? { x: x + (Math.sign(other.x - x) * width) / 2, y }
      : { x, y: y + (Math.sign(other.y - y) * height) / 2 };
  };
  const pathOf = ({ from, to }: Edge): string => {
    // Dagre's points alternate between the gaps and the ranks. Those in the ranks lead around the stages there.
    const points: Point[] = graph.edge(idOf(from), idOf(to)).points;
    const around = points.slice(1, -1).filter((_, index) => index % 2 === 1);
    return arrowThrough([port(from, nodeOf(to)), ...around, port(to, nodeOf(from))], rankdir);
  };
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    nodes: stages.map(({ operation }) => nodeOf(operation)),
    edges: edges.map((edge) => ({ ...edge, path: pathOf(edge) })),
  };
}

function arrowThrough(points: readonly Point[], direction: Direction): string {
  const steps = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x} ${y}`;
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    const curve =
      direction === 'LR' ? `C${midX} ${from.y} ${midX} ${y} ${x} ${y}` : `C${from.x} ${midY} ${x} ${midY} ${x} ${y}`;
    if (index < points.length - 1) return curve;
    const back = -5 * Math.sign(direction === 'LR' ? x - from.x : y - from.y);
    const barbs = [-4, 4].map((side) => `M${x} ${y}l${direction === 'LR' ? `${back} ${side}` : `${side} ${back}`}`);
    return curve + barbs.join('');
  });
  return steps.join('');
}
