/** Both ends belong to it. An end that is undefined is open. */
export interface Interval<Point> {
  readonly low: Point | undefined;
  readonly high: Point | undefined;
}

interface Node<Point, Item> extends Interval<Point> {
  readonly item: Item;
  /** It orders the intervals that begin together. */
  readonly number: number;
  readonly priority: number;
  left: Tree<Point, Item>;
  right: Tree<Point, Item>;
  /** The highest end in this subtree. */
  highest: Point | undefined;
}

type Tree<Point, Item> = Node<Point, Item> | undefined;

/** Finds the intervals that overlap another. It is a treap: ordered by the low ends, and balanced by random priorities. */
export class IntervalTree<Point, Item> {
  readonly #compare: (left: Point, right: Point) => number;
  #root: Tree<Point, Item>;
  #added = 0;

  constructor(compare: (left: Point, right: Point) => number) {
    this.#compare = compare;
  }

  /** Until the returned function is called. */
  add({ low, high }: Interval<Point>, item: Item): () => void {
    const [number, priority] = [this.#added++, Math.random()];
    const node = { low, high, item, number, priority, left: undefined, right: undefined, highest: high };
    const [before, after] = this.#split(this.#root, node);
    this.#root = this.#join(this.#join(before, node), after);
    return () => {
      this.#root = this.#without(this.#root, node);
    };
  }

  /** At most `max` of them. */
  overlapping({ low, high }: Interval<Point>, max = Number.POSITIVE_INFINITY): Item[] {
    const items: Item[] = [];
    const visit = (node: Tree<Point, Item>): void => {
      if (!node || items.length >= max || this.#isBelow(node.highest, low)) return;
      visit(node.left);
      if (items.length >= max || this.#isBelow(high, node.low)) return;
      if (!this.#isBelow(node.high, low)) items.push(node.item);
      visit(node.right);
    };
    visit(this.#root);
    return items;
  }

  #isBelow(high: Point | undefined, low: Point | undefined): boolean {
    return high !== undefined && low !== undefined && this.#compare(high, low) < 0;
  }

  #precedes(one: Node<Point, Item>, other: Node<Point, Item>): boolean {
    const order =
      one.low !== undefined && other.low !== undefined
        ? this.#compare(one.low, other.low)
        : Number(one.low !== undefined) - Number(other.low !== undefined);
    return (order || one.number - other.number) < 0;
  }

  #split(tree: Tree<Point, Item>, at: Node<Point, Item>): [before: Tree<Point, Item>, after: Tree<Point, Item>] {
    if (!tree) return [undefined, undefined];
    if (this.#precedes(tree, at)) {
      const [before, after] = this.#split(tree.right, at);
      return [this.#link(tree.left, tree, before), after];
    }
    const [before, after] = this.#split(tree.left, at);
    return [before, this.#link(after, tree, tree.right)];
  }

  #join(before: Tree<Point, Item>, after: Tree<Point, Item>): Tree<Point, Item> {
    if (!before || !after) return before ?? after;
    return before.priority > after.priority
      ? this.#link(before.left, before, this.#join(before.right, after))
      : this.#link(this.#join(before, after.left), after, after.right);
  }

  #without(tree: Tree<Point, Item>, node: Node<Point, Item>): Tree<Point, Item> {
    if (!tree || tree === node) return this.#join(tree?.left, tree?.right);
    return this.#precedes(node, tree)
      ? this.#link(this.#without(tree.left, node), tree, tree.right)
      : this.#link(tree.left, tree, this.#without(tree.right, node));
  }

  #link(left: Tree<Point, Item>, node: Node<Point, Item>, right: Tree<Point, Item>): Node<Point, Item> {
    node.left = left;
    node.right = right;
    node.highest = node.high;
    for (const child of [left, right])
      if (child && (child.highest === undefined || this.#isBelow(node.highest, child.highest)))
        node.highest = child.highest;
    return node;
  }
}
