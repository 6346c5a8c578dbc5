// All that a page shows is chosen by its address, so that it can be reloaded, passed on and gone back to.
import { useLayoutEffect, useState } from 'preact/hooks';
import { type Parameters, toSearch } from './api.js';

export type PageName = 'overview' | 'model' | 'events' | 'rows' | 'row' | 'documents' | 'view' | 'dead-letters';

interface Place {
  readonly hash: string;
  readonly page: string;
  readonly parameters: Parameters;
}

export const link = (page: PageName, parameters: Parameters = {}): string => `#/${page}${toSearch(parameters)}`;

export function currentPlace(): Place {
  const { hash } = location;
  const [, page, search] = /^#?\/?([^?]*)(.*)$/s.exec(hash) ?? [];
  return { hash, page: page || 'overview', parameters: Object.fromEntries(new URLSearchParams(search)) };
}

/** The present address with other parameters. It leads to the first page of results, since `cursor` is of the old ones. */
export function amended(changes: Parameters): string {
  const { page, parameters } = currentPlace();
  return link(page as PageName, { ...parameters, cursor: undefined, ...changes });
}

/** Follows the address. A new entry of the history starts at the top, and an old one where it was left. */
export function usePlace(): Place {
  const [visit, setVisit] = useState({ top: 0 });
  useLayoutEffect(() => {
    const tops = new Map<number, number>();
    let entry = historyEntry();
    // `hashchange` comes a task later, and by then a new status may have drawn the next page, which is still short.
    const leave = (): void => void tops.set(entry, scrollY);
    const follow = (): void => {
      entry = historyEntry();
      setVisit({ top: tops.get(entry) ?? 0 });
    };
    // The browser would restore the position before the page has its data, and so its height.
    history.scrollRestoration = 'manual';
    const stopper = new AbortController();
    addEventListener('popstate', leave, { signal: stopper.signal });
    addEventListener('hashchange', follow, { signal: stopper.signal });
    return () => stopper.abort();
  }, []);
  useLayoutEffect(() => {
    let frame = 0;
    const restore = (): void => {
      scrollTo(0, visit.top);
      if (visit.top > 0 && document.querySelector('[aria-busy=true]')) frame = requestAnimationFrame(restore);
    };
    restore();
    return () => cancelAnimationFrame(frame);
  }, [visit]);
  return currentPlace();
}

/** A number that tells this entry of the history from the others, even those with the same address. */
function historyEntry(): number {
  if (typeof history.state !== 'number') history.replaceState(Math.random(), '');
  return history.state;
}

/** A parameter that holds JSON. It gives undefined if the text is absent or mangled. */
export function fromJson(text: string | undefined, reviver?: (name: string, value: unknown) => unknown): unknown {
  try {
    return JSON.parse(text ?? '', reviver);
  } catch {
    return undefined;
  }
}
