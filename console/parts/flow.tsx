import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { counted, whole } from '../format.js';
import { type FlowNode, GUTTER, isFedBy, layOut } from '../state/flow-layout.js';
import { link } from '../state/place.js';
import type { Unit } from '../state/units.js';

const STEPS: Readonly<Record<string, number>> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

/**
 * Which events feed which read models. Pointing at a node, or focusing it, picks out all that it is connected to. The
 * figure is one Tab stop, and the arrow keys move within it. On a narrow screen the style sheet makes it a list.
 */
export function Flow({ units }: { units: readonly Unit[] }): JSX.Element {
  const [pickedId, pick] = useState<string>();
  const { nodes, width, height } = layOut(units);
  const picked = nodes.find(({ id }) => id === pickedId);
  const tabStop = picked && linkOf(picked) ? picked : nodes.find(({ unit }) => unit);
  const isLit = (from: FlowNode, to: FlowNode): boolean => !picked || isFedBy(from, picked) || isFedBy(picked, to);
  return (
    <div class="scroll">
      <div class="flow" style={{ '--height': `${height}px`, '--width': `${width}px` }}>
        <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" aria-hidden="true">
          {nodes.flatMap((to) =>
            to.sources.map((from) => (
              <path
                key={`${from.id} ${to.id}`}
                class={picked && (isLit(from, to) ? 'lit' : 'dim')}
                d={curve(from, to)}
              />
            )),
          )}
        </svg>
        {nodes.map((node) => (
          <a
            key={node.id}
            href={linkOf(node)}
            class={`node ${node.unit?.tone ?? 'input'} ${isLit(node, node) ? '' : 'dim'}`}
            tabIndex={linkOf(node) ? (node === tabStop ? 0 : -1) : undefined}
            onKeyDown={moveFocus}
            title={[node.name, ...node.sources.map(({ name }) => `← ${name}`)].join('\n')}
            style={{
              '--left': `${(node.x / width) * 100}%`,
              '--width': `${(node.width / width) * 100}%`,
              '--top': `${node.y - node.height / 2}px`,
              '--height': `${node.height}px`,
            }}
            onMouseEnter={() => pick(node.id)}
            onMouseLeave={() => pick(undefined)}
            onFocus={() => pick(node.id)}
            onBlur={() => pick(undefined)}
          >
            <span class="name">{node.label}</span>
            {node.unit && <small>{caption(node.unit)}</small>}
            {node.unit && <small class="sources">from {node.sources.map(({ name }) => name).join(', ')}</small>}
          </a>
        ))}
      </div>
    </div>
  );
}

function moveFocus(event: KeyboardEvent): void {
  const step = STEPS[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const node = event.currentTarget as HTMLElement;
  const links = [...(node.parentElement?.querySelectorAll<HTMLElement>('a[href]') ?? [])];
  const shown = links.filter((each) => each.checkVisibility());
  shown[shown.indexOf(node) + step]?.focus();
}

function curve(from: FlowNode, to: FlowNode): string {
  const [start, end] = [from.x + from.width, to.x];
  const bend = GUTTER / 2;
  return `M${start} ${from.y} C${start + bend} ${from.y} ${start + bend} ${to.y} ${start + 2 * bend} ${to.y} H${end}`;
}

function linkOf({ unit, input }: FlowNode): string | undefined {
  if (unit) return link('model', { id: unit.id });
  return input?.kind === 'event' ? link('events', { type: input.name === '*' ? undefined : input.name }) : undefined;
}

function caption({ kind, state, lag, deadLetters }: Unit): string {
  const notes = [lag && `${whole(lag)} behind`, deadLetters && counted(deadLetters, 'dead letter')];
  return [kind, state !== 'live' && state, ...notes].filter(Boolean).join(' · ');
}
