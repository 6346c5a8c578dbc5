import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { brief, moment } from './format.js';
import { DeadLettersPage } from './pages/dead-letters.js';
import { EventsPage } from './pages/events.js';
import { ModelPage } from './pages/model.js';
import { OverviewPage } from './pages/overview.js';
import type { PageProps } from './pages/page.js';
import { RowPage } from './pages/row.js';
import { RowsPage } from './pages/rows.js';
import { SignIn } from './pages/sign-in.js';
import { Badge, Empty, Notice } from './parts/basics.js';
import { ThemeButton } from './parts/theme-button.js';
import { credential } from './state/api.js';
import { link, type PageName, usePlace } from './state/place.js';
import { deadLettersOf } from './state/units.js';
import { isRefusal, useLive } from './state/use-live.js';

interface Page {
  readonly name: PageName;
  readonly title: string;
  readonly Body: (props: PageProps) => JSX.Element;
  /** The tab that it belongs under, if it has none of its own. */
  readonly under?: PageName;
}

const PAGES: readonly Page[] = [
  { name: 'overview', title: 'Overview', Body: OverviewPage },
  { name: 'model', title: 'Read model', Body: ModelPage, under: 'overview' },
  { name: 'events', title: 'Events', Body: EventsPage },
  { name: 'rows', title: 'Rows', Body: RowsPage },
  { name: 'row', title: 'Row history', Body: RowPage, under: 'rows' },
  { name: 'dead-letters', title: 'Dead letters', Body: DeadLettersPage },
];

export function Console(): JSX.Element {
  const { live, error, refresh } = useLive();
  const place = usePlace();
  const page = PAGES.find(({ name }) => name === place.page) ?? (PAGES[0] as Page);
  const main = useRef<HTMLElement>(null);
  const deadLetters = deadLettersOf(live?.units ?? []);
  const refusal = error && isRefusal(error) ? error : undefined;

  useEffect(() => {
    document.title = `${page.title} · Diascope`;
  }, [page]);
  // The link that led here may be gone, and the keyboard's place with it.
  useLayoutEffect(() => {
    if (!live) return;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, place.parameters.id]);

  function signOut(): void {
    credential.clear();
    refresh();
  }

  return (
    <>
      <header class="bar">
        <a class="brand" href={link('overview')}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <circle cx="5" cy="12" r="4" />
            <path d="M11 9 23 2v20l-12-7z" opacity=".55" />
          </svg>
          Diascope
        </a>
        {live && (
          <nav aria-label="Console">
            {PAGES.filter(({ under }) => !under).map(({ name, title }) => (
              <a key={name} href={link(name)} aria-current={name === (page.under ?? page.name) ? 'page' : undefined}>
                {title} {name === 'dead-letters' && deadLetters > 0 && <Badge tone="bad">{brief(deadLetters)}</Badge>}
              </a>
            ))}
          </nav>
        )}
        <div class="actions small">
          {live && credential.get() !== null && (
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          )}
          <ThemeButton />
        </div>
      </header>
      <main ref={main} class={`stack ${error && live ? 'stale' : ''}`} tabIndex={-1}>
        {refusal && <SignIn refusal={refusal} onToken={refresh} />}
        {error && live && (
          <Notice tone="bad">
            {error.message} This is how things stood at {moment(new Date(live.samples.at(-1)?.at ?? 0).toISOString())}{' '}
            UTC. Trying again…
          </Notice>
        )}
        {error && !live && !refusal && <Empty title="The store cannot be shown">{error.message} Trying again…</Empty>}
        {!error && !live && <p class="waiting">Loading…</p>}
        {live && <page.Body live={live} parameters={place.parameters} />}
      </main>
      {live && (
        <footer>
          Diascope {live.overview.version} · store {live.overview.storeId}
        </footer>
      )}
    </>
  );
}
