import type { Input } from '../../src/interfaces/http/admin/catalog.js';
import type { Unit } from './units.js';

export interface FlowNode {
  readonly id: string;
  readonly name: string;
  readonly label: string;
  /** A node is either of these. */
  readonly unit?: Unit;
  readonly input?: Input;
  readonly sources: FlowNode[];
  readonly height: number;
  column: number;
  x: number;
  /** That of the longest label in its column. */
  width: number;
  /** Of its middle. */
  y: number;
}

const GAP = 8;
/** The least room for the lines between two columns. */
export const GUTTER = 44;

/** The digest in a search index's name tells releases apart, and the flow shows only this server's. */
const labelOf = ({ name, kind }: Unit): string => (kind === 'search index' ? name.replace(/-\w+$/, '') : name);

/** Enough for the label in a wide font, within bounds. */
const widthOf = ({ label, unit }: FlowNode): number =>
  Math.min(420, unit ? Math.max(190, 42 + 8.4 * label.length) : 26 + 7.6 * label.length);

/** Lays the definitions out in columns, each to the right of all that it is made from. */
export function layOut(units: readonly Unit[]): { nodes: FlowNode[]; width: number; height: number } {
  const nodes = new Map<string, FlowNode>();
  const blank = { column: 0, x: 0, y: 0, width: 0 };
  for (const unit of units.filter(({ entry }) => entry))
    nodes.set(unit.id, { id: unit.id, name: unit.name, label: labelOf(unit), unit, sources: [], height: 46, ...blank });
  for (const node of [...nodes.values()]) {
    for (const input of node.unit?.entry?.inputs ?? []) {
      const id = input.kind === 'model' ? input.name : `${input.kind}:${input.name}`;
      const label = input.kind === 'sql' ? `SQL table ${input.name}` : input.name;
      const source = nodes.get(id) ?? { id, name: input.name, label, input, sources: [], height: 28, ...blank };
      nodes.set(id, source);
      node.sources.push(source);
    }
  }

  const all = [...nodes.values()];
  const depth = ({ unit, sources }: FlowNode): number => (unit ? 1 + Math.max(0, ...sources.map(depth)) : 0);
  const columns: FlowNode[][] = [];
  for (const node of all) {
    node.column = depth(node);
    columns[node.column] = [...(columns[node.column] ?? []), node];
  }
  const height = Math.max(0, ...columns.flatMap((column) => [heightOf(column)]));
  const place = (column: FlowNode[], neighbours: (node: FlowNode) => FlowNode[]): void => {
    const wanted = new Map(column.map((node) => [node, mean(neighbours(node).map(({ y }) => y))]));
    column.sort((a, b) => (wanted.get(a) ?? 0) - (wanted.get(b) ?? 0));
    // Each stands as near to its neighbours as the ones above and below it allow.
    let top = 0;
    for (const [index, node] of column.entries()) {
      const lowest = height - heightOf(column.slice(index));
      top = Math.min(lowest, Math.max(top, (wanted.get(node) ?? 0) - node.height / 2));
      node.y = top + node.height / 2;
      top += node.height + GAP;
    }
  };
  const [inputs = [], ...later] = Array.from(columns, (column) => column ?? []);
  place(inputs, () => []);
  for (let sweep = 0; sweep < 2; sweep++) {
    for (const column of later) place(column, ({ sources }) => sources);
    place(inputs, (input) => all.filter(({ sources }) => sources.includes(input)));
  }
  for (const column of later) place(column, ({ sources }) => sources);
  let x = 0;
  for (const column of [inputs, ...later]) {
    const width = Math.max(0, ...column.map(widthOf));
    for (const node of column) Object.assign(node, { x, width });
    x += width + GUTTER;
  }
  return { nodes: all.sort((a, b) => a.column - b.column || a.y - b.y), width: x - GUTTER, height };
}

/** Whether `node` is `source`, or is made from it. */
export function isFedBy(node: FlowNode, source: FlowNode): boolean {
  return node === source || node.sources.some((each) => isFedBy(each, source));
}

const heightOf = (nodes: readonly FlowNode[]): number => nodes.reduce((sum, { height }) => sum + height + GAP, -GAP);
const mean = (values: readonly number[]): number => values.reduce((sum, each) => sum + each / values.length, 0);
