import type { JSX } from 'preact';
import { Empty } from './basics.js';

/** For an address that names a table or a view which the server lacks. `href` leads to those that it has. */
export function UndefinedHere({ kind, name, href }: { kind: string; name: string; href: string }): JSX.Element {
  return (
    <Empty title={name ? `This server defines no ${kind} ${name}` : `This address names no ${kind}`}>
      <a href={href}>Choose from those that it has</a>
    </Empty>
  );
}
