import { hash } from 'node:crypto';

/** The first characters of a text's SHA-256. Stores hold these, so the hash and its encoding must not change. */
export function digest(text: string, length = 8): string {
  return hash('sha256', text, 'base64url').slice(0, length);
}

/** All of it, in hexadecimal. */
export function sha256(text: string): string {
  return hash('sha256', text);
}
