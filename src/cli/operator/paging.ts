/** The options of the commands that print a page of a list. */
import type { Page } from '../../durable/index.js';
import { parseInteger } from '../../toolkit/command.js';
import { remark } from './output.js';

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 10_000;

export const PAGE_OPTIONS = {
  limit: { type: 'string' },
  after: { type: 'string' },
  oldest: { type: 'boolean' },
} as const;

export const PAGE_HELP = `  --limit <count>    at most this many, up to ${MAX_LIMIT} (default: ${DEFAULT_LIMIT})
  --after <id>       the page that follows this id
  --oldest           oldest first (default: newest first)`;

export function pageOf({ limit, after, oldest }: { limit?: string; after?: string; oldest?: boolean }): Page {
  return {
    limit: limit === undefined ? DEFAULT_LIMIT : parseInteger('--limit', limit, 1, MAX_LIMIT),
    after,
    order: oldest ? 'oldest' : 'newest',
  };
}

export function remarkOnFullPage(entries: readonly { id: string }[], { limit }: Page): void {
  if (entries.length === limit) remark(`There may be more: add --after ${entries.at(-1)?.id}`);
}
