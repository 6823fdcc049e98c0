/** Checks the host, the origin and the token of each request to the dashboard. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { URL } from 'node:url';
import { Refusal } from './http.js';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function parsed(url: string): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}

/** The name or address in a `host` or `host:port`, as a browser would spell it, without an IPv6 address's brackets. */
export function hostnameOf(host: string): string | undefined {
  if (/[/@?#\\\s]/.test(host)) return undefined;
  return parsed(`http://${isIP(host) === 6 ? `[${host}]` : host}`)?.hostname.replace(/^\[|\]$/g, '');
}

export function isLoopback(host: string): boolean {
  const name = hostnameOf(host) ?? '';
  return name === 'localhost' || name === '::1' || (isIP(name) === 4 && name.startsWith('127.'));
}

/** Decides who may read and who may change. */
export class Guard {
  /** Whether other machines can reach the server, directly or through a proxy. */
  readonly exposed: boolean;
  readonly #token: Buffer;
  readonly #names: (string | undefined)[];

  constructor(host: string, allowedHosts: readonly string[], token: string) {
    this.exposed = !isLoopback(host) || allowedHosts.length > 0;
    this.#token = digest(token);
    this.#names = (isIP(host) || isLoopback(host) ? allowedHosts : [host, ...allowedHosts]).map(hostnameOf);
  }

  /** Keeps out other sites' pages: by `Origin`, and by `Host` those that have pointed a name of theirs at this address. */
  checkSite({ headers: { host = '', origin } }: IncomingMessage): void {
    const name = hostnameOf(host);
    if (name === undefined || !(isLoopback(name) || this.#names.includes(name) || (this.exposed && isIP(name)))) {
      throw new Refusal(403, 'The dashboard does not answer to this host name. Add it to allowedHosts.');
    }
    if (origin === undefined) return;
    const from = parsed(origin)?.host ?? '';
    // A proxy may have put its own `Host` in place of the one that the browser asked for.
    if (from !== host.toLowerCase() && (from === '' || !this.#names.includes(hostnameOf(from)))) {
      throw new Refusal(403, "The dashboard does not answer other sites' pages.");
    }
  }

  checkToken({ method, headers }: IncomingMessage): void {
    if (!this.exposed && (method === 'GET' || method === 'HEAD')) return;
    const [, given = ''] = /^Bearer +(.+)$/i.exec(headers.authorization ?? '') ?? [];
    if (!timingSafeEqual(digest(given), this.#token)) throw new Refusal(401, "This needs the dashboard's token.");
  }
}
